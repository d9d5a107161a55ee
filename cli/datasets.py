"""Commands that make and examine datasets."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.option("--flames", type=options.EXISTING, required=True, help="A library from `render`.")
@click.option("--backgrounds", type=options.EXISTING, required=True, help="Folder, image or video.")
@options.out
@click.option("--count", type=int, help="Samples to make.  [default: 1000]")
@click.option("--size", type=options.SIZE, help="[default: each background's own]")
@options.blend
@options.placement
@options.negatives
@click.option("--at", type=options.POINT, help="The flame's base, in fractions from the top left.")
@click.option("--height", type=float, help="Flame height, as a fraction of the image's.")
@click.option("--region", type=options.EXISTING, help="Mask of where a flame's base may be.")
@click.option("--occluder", type=options.EXISTING, help="Mask of what stands in front of the fire.")
@click.option("--keep-scene", is_flag=True, help="Change only the pixels that the fire reaches.")
@click.option("--video", is_flag=True, help="Make a labelled video of one fire; keeps the scene.")
@click.option("--seconds", type=float, help="Its length.  [default: the background's, or 10]")
@click.option("--ignite-at", type=float, help="When the fire starts.  [default: already burning]")
@click.option("--growth", type=float, help="Seconds from ignition to full size.  [default: 3]")
@options.paste_config
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def paste(config: Path | None, negatives: float | None, video: bool, **rest: Any) -> None:
    """Put flames on your backgrounds, with exact masks.

    \b
    flamesynth paste --flames flames --backgrounds photos --out data --count 10000
    flamesynth paste --flames flames --backgrounds dock.mp4 --out test \\
        --video --at 0.4,0.8 --height 0.2 --ignite-at 5
    """
    stills_only = ("count", "shard", "ray", "workers")
    video_only = ("seconds", "ignite_at", "growth")
    given = options.given(options.chosen_placer(rest))
    if video and given.get("workers") == 1:  # as a video is made anyway
        del given["workers"]
    for name in stills_only if video else video_only:
        if name in given:
            rule = "does not go with" if video else "needs"
            raise click.UsageError(f"--{name.replace('_', '-')} {rule} --video.")

    from synth_backend.compose.config import PasteConfig
    from synth_backend.compose.paste import paste as paste_stills
    from synth_backend.compose.site import Site
    from synth_backend.compose.video import paste_video

    site = Site(*(given.pop(name, None) for name in ("at", "height", "region", "occluder")))
    given |= {"site": site, "config": options.configured(PasteConfig(), config, negatives)}
    if video:
        del given["keep_scene"]
        click.echo(f"Video and labels in {paste_video(**given)}")
    else:
        click.echo(f"Dataset in {paste_stills(**given)}")


@click.command()
@click.argument("source", metavar="LIB|DATASET|FOLDER", type=options.EXISTING)
@click.option("--real", type=options.EXISTING, help="A dataset of real fire to compare with.")
@click.option("--out", type=options.PATH, required=True, help="HTML file to write.")
@click.option("--run", type=options.EXISTING, help="List the backgrounds in which it finds flame.")
@click.option("--backgrounds", type=options.EXISTING, help="For --run.  [default: the dataset's]")
@options.fire_class
@click.option("--samples", type=int, help="Most pictures to measure in each set.  [default: 300]")
@options.seed
@options.device
def inspect(run: Path | None, backgrounds: Path | None, **rest: Any) -> None:
    """Write a one-file HTML report on a library or a dataset.

    \b
    flamesynth inspect data --real photographs --out report.html
    flamesynth inspect photos --run run --out suspects.html
    """
    from synth_backend.quality.report import write_report

    if run:
        from segmentation.screening import screen_backgrounds
        from synth_backend.datasets.classes import lenient

        shared = {"fire_class": lenient(rest["fire_class"]), "device": rest["device"]}
        rest["screening"] = screen_backgrounds(
            rest["source"], run, backgrounds=backgrounds, **shared
        )
        for suspect in rest["screening"].suspects:
            click.echo(f"May hold a flame ({suspect.score:.2f}): {suspect.name}")
    elif backgrounds:
        raise click.UsageError("--backgrounds needs --run.")
    click.echo(f"Report in {write_report(**options.given(rest))}")


@click.command()
@click.argument("source", metavar="DATASET|RUN", type=options.EXISTING)
@click.option(
    "--format",
    type=click.Choice(["coco", "coco-polygons", "yolo", "yolo-seg", "voc", "onnx"]),
    required=True,
)
@click.option("--out", type=options.PATH, required=True, help="Folder, or .onnx file, to write.")
@click.option("--smoke", is_flag=True, help="Add smoke as a second class.")
@options.fire_class
@options.overwrite
def export(**rest: Any) -> None:
    """Write a dataset in another tool's format, or a run as ONNX.

    \b
    flamesynth export data --format yolo --out data-yolo
    flamesynth export run --format onnx --out fire.onnx
    """
    from segmentation import export as exporting

    click.echo(f"Exported to {exporting.export(**options.given(rest))}")
