"""The functions that make and examine datasets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from synth_backend import defaults
from synth_backend.errors import InputError, named

from .keywords import Classes, Config, chosen_placer, class_list, configured

if TYPE_CHECKING:
    from synth_backend.quality.specimens import Suspect


class Inspection(NamedTuple):
    """The HTML file, and the backgrounds in which a run found flame, the likeliest first."""

    report: Path
    suspects: Sequence["Suspect"]


def paste(
    flames: Path | str,
    backgrounds: Path | str,
    out: Path | str,
    *,
    count: int | None = None,
    size: tuple[int, int] | None = None,
    blend: str = defaults.BLEND,
    placement: str | None = None,
    placer: Path | str | None = None,
    negatives: float | None = None,
    at: tuple[float, float] | None = None,
    height: float | None = None,
    region: Path | str | None = None,
    occluder: Path | str | None = None,
    keep_scene: bool = False,
    video: bool = False,
    seconds: float | None = None,
    ignite_at: float | None = None,
    growth: float | None = None,
    config: Config = None,
    seed: int = defaults.SEED,
    workers: int | None = None,
    ray: str | None = None,
    shard: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Put `flames` on `backgrounds`, write the labelled dataset to `out`, and return that folder.

    Pictures also get smoke, night, occluders, decoys and a camera's faults, unless `keep_scene` is
    set. With `video` the dataset is a video of one fire. The same call again resumes.
    """
    if video and workers == 1:  # as a video is made anyway
        workers = None
    for_stills = _given(count=count, shard=shard, ray=ray, workers=workers)
    for_video = _given(seconds=seconds, ignite_at=ignite_at, growth=growth)
    for name in for_stills if video else for_video:
        rule = "does not go with" if video else "needs"
        raise InputError(f"{named(name)} {rule} {named('video', True)}.")

    from synth_backend.compose.config import PasteConfig
    from synth_backend.compose.paste import paste as paste_stills
    from synth_backend.compose.site import Site
    from synth_backend.compose.video import paste_video

    shared = _given(
        size=size,
        blend=blend,
        placer=chosen_placer(placement, placer),
        site=Site(at, height, region, occluder),
        config=configured(PasteConfig(), config, negatives),
        seed=seed,
        overwrite=overwrite,
    )
    if video:
        return paste_video(flames, backgrounds, out, **for_video, **shared)
    return paste_stills(flames, backgrounds, out, keep_scene=keep_scene, **for_stills, **shared)


def inspect(
    source: Path | str,
    out: Path | str,
    *,
    real: Path | str | None = None,
    run: Path | str | None = None,
    backgrounds: Path | str | None = None,
    fire_class: Classes = (),
    samples: int = defaults.REPORT_SAMPLES,
    seed: int = defaults.SEED,
    device: str | None = None,
) -> Inspection:
    """Write a report on a library, a dataset or a folder of pictures to the HTML file `out`.

    `real` is a dataset of real fire to compare with. With a `run`, the report also lists the
    backgrounds in which that finds flame.
    """
    if backgrounds and not run:
        raise InputError(f"{named('backgrounds')} needs {named('run')}.")
    from synth_backend.quality.report import write_report

    classes, screening = class_list(fire_class), None
    if run:
        from segmentation.screening import screen_backgrounds
        from synth_backend.datasets.classes import lenient

        screening = screen_backgrounds(
            source, run, backgrounds=backgrounds, fire_class=lenient(classes), device=device
        )
    report = write_report(
        source,
        out,
        real=real,
        screening=screening,
        fire_class=classes,
        samples=samples,
        seed=seed,
        device=device,
    )
    return Inspection(report, screening.suspects if screening else ())


def export(
    source: Path | str,
    format: str,
    out: Path | str,
    *,
    smoke: bool = False,
    fire_class: Classes = (),
    overwrite: bool = False,
) -> Path:
    """Write a dataset in another tool's `format`, or a run as ONNX, and return what is written."""
    from segmentation import export as exporting

    return exporting.export(
        source, format, out, smoke=smoke, fire_class=class_list(fire_class), overwrite=overwrite
    )


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}
