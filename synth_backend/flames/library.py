"""A flame library: a folder of clips."""

from pathlib import Path

from ..errors import InputError
from ..storage.files import visible_files
from ..storage.output import OutputFormat
from .clip import CLIP_FILE, CLIP_FILES, Clip

LIBRARY = OutputFormat(
    "library.json",
    "flamesynth-library",
    1,
    rf"clip-(?P<name>\d{{5}})/{CLIP_FILES}",
    lambda job: job.get("clips", len(job.get("footage", ()))),
    digits=5,
)


def clip_folder(library: Path, index: int) -> Path:
    return library / f"clip-{index:05d}"


def read_library(library: Path) -> tuple[Clip, ...]:
    """Every finished clip with a flame in it below `library`, ordered by content, not by name."""
    if not library.is_dir():
        raise InputError(f"{library} is not a folder; make a library with `flamesynth render`.")
    found = (Clip.read(path.parent) for path in visible_files(library) if path.name == CLIP_FILE)
    clips = {clip.id: clip for clip in found if clip.height > 0}
    if not clips:
        raise InputError(f"{library} holds no flame clips; make some with `flamesynth render`.")
    return tuple(clips[key] for key in sorted(clips))
