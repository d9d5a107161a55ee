"""`flamesynth import-footage`: a library from videos of flames on black or white."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..errors import InputError, require_range
from ..limits import MAX_CLIPS, MAX_FRAMES
from ..parallel import parallel_map, require_workers
from ..progress import Progress, console_progress
from ..provenance import RealFire
from ..storage.hashes import file_hash
from ..storage.media import video_files
from ..storage.output import claimed
from ..storage.videos import Video
from .clip import CLIP_FILE, Clip, ClipSource, write_clip
from .keying import backdrop_of, key_out
from .library import LIBRARY, clip_folder

log = logging.getLogger(__name__)


def import_footage(
    videos: Sequence[Path | str],
    out: Path | str,
    *,
    real: bool | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> list[Path]:
    """Make one clip of each video in the folder `out`, and return the clips' folders.

    `videos` may name folders of them. `real` says whether the footage shows real fire; if it is
    not given, provenance is `unknown`.
    """
    out, inputs = Path(out), [Path(path) for path in videos]
    files = [path for source in inputs for path in video_files(source)]
    require_range("the number of videos", len(files), 1, MAX_CLIPS)
    require_workers(workers)
    opened = [Video.open(path) for path in files]
    backdrops = [_backdrop(video) for video in opened]
    real_fire: RealFire = "unknown" if real is None else "real" if real else "none"
    if real is None:
        log.warning(
            "The footage is marked neither real nor synthetic, so its provenance is unknown."
        )
    job = {"footage": [file_hash(video.path) for video in opened], "real_fire": real_fire}
    notes = {"real_fire": real_fire}
    with claimed(out, LIBRARY, job, overwrite=overwrite, inputs=inputs, notes=notes) as library:
        folders = [clip_folder(library, index) for index in range(len(opened))]
        items = zip(opened, backdrops, folders, strict=True)
        pending = [item for item in items if not (item[2] / CLIP_FILE).exists()]
        for _ in progress(
            parallel_map(partial(_import, real_fire), pending, workers), len(pending), "clip"
        ):
            pass
        for video, folder in zip(opened, folders, strict=True):
            if not Clip.read(folder).height:
                raise InputError(f"no flame was found in {video.path}.")
    return [out / folder.name for folder in folders]


def _backdrop(video: Video) -> tuple[str, int]:
    require_range(f"the number of frames in {video.path}", len(video.times), 1, MAX_FRAMES)
    # Footage often fades in or out, so look at its middle.
    if found := backdrop_of(video.frame(len(video.times) // 2)):
        return found
    raise InputError(f"{video.path} is not a flame on black or white: its border is neither.")


def _import(real_fire: RealFire, item: tuple[Video, tuple[str, int], Path]) -> None:
    video, (backdrop, level), folder = item
    source = ClipSource(
        frame_rate=video.frame_rate,
        background=backdrop,
        real_fire=real_fire,
        spec=None,
        made_by={"engine": "footage", "source": video.path.name},
    )
    write_clip(folder, (key_out(frame, backdrop, level) for frame in video.frames()), source)
