"""The functions that make flame libraries."""

from pathlib import Path

from synth_backend import defaults

from .keywords import Paths, Table, path_list


def render(
    out: Path | str,
    *,
    preset: str | None = None,
    config: Table = None,
    clips: int | None = None,
    frames: int = defaults.FRAMES,
    size: tuple[int, int] = defaults.CLIP_SIZE,
    grid: int = defaults.GRID,
    engine: str = defaults.ENGINE,
    background: str = defaults.CLIP_BACKGROUND,
    seed: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    shard: tuple[int, int] = defaults.WHOLE_JOB,
    overwrite: bool = False,
) -> list[Path]:
    """Simulate fires into the library `out`, and return the clips' folders.

    A `preset`, a `config` of flame settings, or both, give one clip of that fire. With neither, the
    library is of varied fires. The same call again resumes.
    """
    from synth_backend.flames.presets import chosen_spec
    from synth_backend.flames.render import render_library

    return render_library(
        out,
        chosen_spec(preset, config),
        clips=clips,
        frames=frames,
        size=size,
        grid=grid,
        engine=engine,
        background=background,
        seed=seed,
        workers=workers,
        ray=ray,
        shard=shard,
        overwrite=overwrite,
    )


def import_footage(
    videos: Paths,
    out: Path | str,
    *,
    real: bool | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Turn videos of flames on black or white into the library `out`; return the clips' folders.

    `real` says whether the footage shows real fire. Everything made from it records that.
    """
    from synth_backend.flames import footage

    return footage.import_footage(
        path_list(videos), out, real=real, workers=workers, overwrite=overwrite
    )
