"""`flamesynth render`: simulate fires and store them as a library."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from ..defaults import (
    CLIP_BACKGROUND,
    CLIP_SIZE,
    ENGINE,
    ENGINES,
    FRAMES,
    GRID,
    SEED,
    VARIED_CLIPS,
    WHOLE_JOB,
)
from ..errors import named, require_choice, require_range
from ..limits import MAX_CLIP_SIDE, MAX_CLIPS, MAX_FRAMES, MAX_GRID, MAX_SEED, MIN_GRID
from ..parallel import parallel_map, require_workers
from ..progress import Progress, console_progress
from ..resizing import require_size
from ..storage.locks import Shard
from ..storage.output import claimed
from .clip import CLIP_FILE, ClipSource, write_clip
from .cycles import worker_command, worker_results
from .fire import Fire
from .layers import BACKGROUNDS
from .library import LIBRARY, clip_folder
from .presets import random_spec
from .spec import SOLVER_VERSION, FlameSpec


@dataclass(frozen=True)
class ClipJob:
    """Everything that decides one clip's files."""

    spec: FlameSpec
    frames: int
    size: tuple[int, int]
    grid: int
    engine: str
    background: str


def render_library(
    out: Path | str,
    spec: FlameSpec | None = None,
    *,
    clips: int | None = None,
    frames: int = FRAMES,
    size: tuple[int, int] = CLIP_SIZE,
    grid: int = GRID,
    engine: str = ENGINE,
    background: str = CLIP_BACKGROUND,
    seed: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    shard: Shard = WHOLE_JOB,
    overwrite: bool = False,
    blender: Sequence[str] | None = None,
    progress: Progress = console_progress,
) -> list[Path]:
    """Render clips into the folder `out`, and return the folders of this shard's clips.

    With a `spec` the default is one clip, and further clips take the following seeds. Without one
    the default is 48 varied fires. `seed` replaces the spec's own. `blender` is the command that
    starts the Cycles worker, if it is not this Python with the bpy wheel. The same call again
    resumes.
    """
    out = Path(out)
    clips = (1 if spec else VARIED_CLIPS) if clips is None else clips
    seed = (spec.seed if spec else SEED) if seed is None else seed
    require_range(named("clips"), clips, 1, MAX_CLIPS)
    require_range(named("frames"), frames, 1, MAX_FRAMES)
    require_range(named("grid"), grid, MIN_GRID, MAX_GRID)
    require_range(named("seed"), seed, 0, MAX_SEED)
    require_workers(workers, ray)
    require_size(size, MAX_CLIP_SIDE)
    require_choice(named("engine"), engine, ENGINES)
    require_choice(named("background"), background, BACKGROUNDS)
    if engine == "cycles":
        blender, workers = blender or worker_command(), workers or 1  # Cycles uses every core

    template = ClipJob(
        replace(spec or FlameSpec(), seed=seed), frames, size, grid, engine, background
    )
    job = {**asdict(template), "varied": spec is None, "clips": clips, "solver": SOLVER_VERSION}
    with claimed(
        out,
        LIBRARY,
        job,
        overwrite=overwrite,
        shard=shard,
        finished=lambda folder: not _unfinished(folder, range(clips)),
        notes={"real_fire": "none"},
    ) as folder:
        mine = range(shard[0], clips, shard[1])
        pending = _unfinished(folder, mine)
        render = partial(_render_numbered, folder, template, spec is None, blender or ())
        finished = parallel_map(render, pending, workers, ray)
        for _ in progress(finished, len(pending), "clip"):
            pass
    return [clip_folder(out, index) for index in mine]


def _unfinished(library: Path, indices: range) -> list[int]:
    return [index for index in indices if not (clip_folder(library, index) / CLIP_FILE).exists()]


def _render_numbered(
    out: Path, template: ClipJob, varied: bool, blender: Sequence[str], index: int
) -> None:
    seed = template.spec.seed
    following = replace(template.spec, seed=(seed + index) % (MAX_SEED + 1))
    job = replace(template, spec=random_spec(seed, index) if varied else following)
    if job.engine == "cycles":
        scene = {"spec": asdict(job.spec), "grid": job.grid, "size": job.size, "frames": job.frames}
        results = worker_results(blender, {"task": "clip", **scene}, job.frames)
        layers = (arrays["layers"] for arrays in results)
    else:
        fire = Fire(job.spec, job.grid, job.size)
        layers = (fire.draw(volume) for volume in fire.volumes(job.frames))
    with closing(layers):
        source = ClipSource(
            frame_rate=job.spec.frame_rate,
            background=job.background,
            real_fire="none",
            spec=job.spec,
            made_by={"engine": job.engine, "grid": job.grid, "solver": SOLVER_VERSION},
        )
        write_clip(clip_folder(out, index), layers, source)
