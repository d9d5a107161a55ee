"""Commands that make and examine datasets."""

from typing import Any

import click

import flamesynth
from synth_backend import defaults

from . import options
from .options import by_default


@click.command()
@click.option("--flames", type=options.EXISTING, required=True, help="A library from `render`.")
@click.option("--backgrounds", type=options.EXISTING, required=True, help="Folder, image or video.")
@options.out
@click.option("--count", type=int, help=by_default(defaults.COUNT, "Samples to make."))
@click.option("--size", type=options.SIZE, help=by_default("each background's own"))
@options.blend
@options.placement
@options.negatives
@click.option("--at", type=options.POINT, help="The flame's base, in fractions from the top left.")
@click.option("--height", type=float, help="Flame height, as a fraction of the image's.")
@click.option("--region", type=options.EXISTING, help="Mask of where a flame's base may be.")
@click.option("--occluder", type=options.EXISTING, help="Mask of what stands in front of the fire.")
@click.option("--keep-scene", is_flag=True, help="Change only the pixels that the fire reaches.")
@click.option("--video", is_flag=True, help="Make a labelled video of one fire; keeps the scene.")
@click.option(
    "--seconds",
    type=float,
    help=by_default(f"the background's, or {defaults.STILL_SECONDS:g}", "Its length."),
)
@click.option(
    "--ignite-at", type=float, help=by_default("already burning", "When the fire starts.")
)
@click.option(
    "--growth",
    type=float,
    help=by_default(defaults.GROWTH_SECONDS, "Seconds from ignition to full size."),
)
@options.paste_config
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def paste(**rest: Any) -> None:
    """Put flames on your backgrounds, with exact masks.

    By default a picture gets more than fire, so that a detector learns to cope: it may be cropped
    or turned to night, and gain smoke, occluders in front of the flame, decoys such as lamps, and
    a camera's blur, noise and compression. Some pictures get no fire.

    Use --keep-scene to add only the fire and its light. To turn off one effect, set its chance to 0
    in a --config file.

    \b
    flamesynth paste --flames flames --backgrounds photos --out data --count 10000
    flamesynth paste --flames flames --backgrounds dock.mp4 --out test \\
        --video --at 0.4,0.8 --height 0.2 --ignite-at 5
    """
    out = flamesynth.paste(**options.given(rest))
    click.echo(f"{'Video and labels' if rest['video'] else 'Dataset'} in {out}")


@click.command()
@click.argument("source", metavar="LIB|DATASET|FOLDER", type=options.EXISTING)
@click.option("--real", type=options.EXISTING, help="A dataset of real fire to compare with.")
@click.option("--out", type=options.PATH, required=True, help="HTML file to write.")
@click.option("--run", type=options.EXISTING, help="List the backgrounds in which it finds flame.")
@click.option(
    "--backgrounds", type=options.EXISTING, help=by_default("the dataset's", "For --run.")
)
@options.fire_class
@click.option(
    "--samples",
    type=int,
    help=by_default(defaults.REPORT_SAMPLES, "Most pictures to measure in each set."),
)
@options.seed
@options.device
def inspect(**rest: Any) -> None:
    """Write a one-file HTML report on a library or a dataset.

    \b
    flamesynth inspect data --real photographs --out report.html
    flamesynth inspect photos --run run --out suspects.html
    """
    report, suspects = flamesynth.inspect(**options.given(rest))
    for suspect in suspects:
        click.echo(f"May hold a flame ({suspect.score:.2f}): {suspect.name}")
    click.echo(f"Report in {report}")


@click.command()
@click.argument("source", metavar="DATASET|RUN", type=options.EXISTING)
@click.option(
    "--format",
    type=click.Choice(defaults.DATASET_FORMATS + defaults.RUN_FORMATS),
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
    click.echo(f"Exported to {flamesynth.export(**options.given(rest))}")
