"""The functions that learn how fire lights a scene, and where it stands."""

from collections.abc import Mapping
from pathlib import Path

from synth_backend import defaults

from .keywords import Classes, Paths, Table, class_list, path_list


def pairs(
    out: Path | str,
    *,
    rendered: int | None = None,
    textures: Path | str | None = None,
    photos: Path | str | None = None,
    lama: Path | str | None = None,
    fire_class: Classes = (),
    video: Path | str | None = None,
    fire_free: float | Path | str | None = None,
    side: int | None = None,
    seed: int = defaults.SEED,
    workers: int | None = None,
    ray: str | None = None,
    shard: tuple[int, int] = defaults.WHOLE_JOB,
    overwrite: bool = False,
) -> Path:
    """Write training pairs for a refiner or a placer to the folder `out`, and return it.

    Give one source: a number of `rendered` pairs, labelled `photos`, or a `video` from a fixed
    camera. `fire_free` is a time in that video, in seconds, or a picture of its scene.
    """
    from synth_backend.refine.pairs.make import make_pairs

    return make_pairs(
        out,
        rendered=rendered,
        textures=textures,
        photos=photos,
        lama=lama,
        fire_class=class_list(fire_class),
        video=video,
        fire_free=Path(fire_free) if isinstance(fire_free, str) else fire_free,
        side=side,
        seed=seed,
        workers=workers,
        ray=ray,
        shard=shard,
        overwrite=overwrite,
    )


def train_refiner(
    pairs: Paths,
    *,
    method: str,
    out: Path | str,
    preset: str = defaults.REFINER_PRESET,
    config: Table = None,
    local_scale: float | None = None,
    compile: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    seed: int = defaults.SEED,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Train FGL-GAN or LGC-GAN into the folder `out`, and return it. The same call resumes."""
    from synth_backend.refine import train
    from synth_backend.settings import read_toml

    settings = dict(config or {}) if isinstance(config, Mapping | None) else read_toml(Path(config))
    if local_scale is not None:
        settings["local_scale"] = local_scale
    return train.train_refiner(
        path_list(pairs),
        method=method,
        out=out,
        preset=preset,
        settings=settings,
        compile=compile,
        steps=steps,
        minutes=minutes,
        batch=batch,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
        workers=workers,
        overwrite=overwrite,
    )


def refine(
    dataset: Path | str,
    out: Path | str,
    *,
    method: str | None = None,
    weights: Path | str | None = None,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    occluder: Path | str | None = None,
    local_scale: float | None = None,
    fire_class: Classes = (),
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Add learned halo and reflection to a dataset, write it to the folder `out`, and return that.

    `flames`, `backgrounds` and `occluder` are needed only if they have moved since `paste`.
    """
    from synth_backend.refine import refine as refinement

    return refinement.refine(
        dataset,
        out,
        method=method,
        weights=weights,
        flames=flames,
        backgrounds=backgrounds,
        occluder=occluder,
        local_scale=local_scale,
        fire_class=class_list(fire_class),
        device=device,
        overwrite=overwrite,
    )


def train_placer(
    pairs: Paths,
    *,
    out: Path | str,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int = defaults.PLACER_BATCH,
    learning_rate: float = defaults.PLACER_LEARNING_RATE,
    seed: int = defaults.SEED,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Train OSPNet into the folder `out`, and return it. The same call again resumes."""
    from synth_backend.placement import train

    return train.train_placer(
        path_list(pairs),
        out=out,
        steps=steps,
        minutes=minutes,
        batch=batch,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
        workers=workers,
        overwrite=overwrite,
    )


def heatmap(
    source: Path | str,
    out: Path | str,
    *,
    placer: Path | str | None = None,
    region: Path | str | None = None,
    height: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw where OSPNet would stand a flame in each picture, into the folder `out`; return that."""
    from synth_backend.compose.site import Site
    from synth_backend.placement.heatmap import write_heat_maps

    site = Site(height=height, region=region)
    return write_heat_maps(source, out, placer=placer, site=site, overwrite=overwrite)
