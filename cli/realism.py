"""Commands that learn how fire lights a scene, and where it stands."""

from typing import Any

import click

import flamesynth
from synth_backend import defaults

from . import options
from .options import by_default

METHODS = click.Choice(defaults.METHODS)
pairs_argument = click.argument("pairs", nargs=-1, required=True, type=options.EXISTING)


@click.command()
@options.out
@click.option("--rendered", type=int, metavar="N", help="Render this many pairs with Cycles.")
@click.option("--textures", type=options.EXISTING, help="More photographs for their surfaces.")
@click.option("--photos", type=options.EXISTING, help="A labelled dataset of real fire.")
@click.option(
    "--lama", type=options.EXISTING, help=by_default("OpenCV's inpainting", "LaMa as ONNX.")
)
@options.fire_class
@click.option(
    "--video", type=options.EXISTING, help="A fire filmed by a fixed camera, or a folder of such."
)
@click.option(
    "--fire-free",
    type=options.seconds_or_path,
    metavar="SECONDS|IMAGE",
    help=by_default("the first frame that looks so", "The scene with no fire."),
)
@click.option(
    "--side",
    type=int,
    help=by_default(
        f"{defaults.RENDERED_PAIR_SIDE} rendered, else {defaults.REAL_PAIR_SIDE}",
        "Longer side in pixels.",
    ),
)
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def pairs(**rest: Any) -> None:
    """Make training pairs for a refiner or a placer.

    \b
    flamesynth pairs --rendered 960 --out pairs
    flamesynth pairs --photos photographs --out real-pairs
    """
    click.echo(f"Pairs in {flamesynth.pairs(**options.given(rest))}")


@click.command("train-refiner")
@pairs_argument
@click.option("--method", type=METHODS, required=True)
@options.out
@click.option(
    "--preset",
    type=click.Choice(defaults.REFINER_PRESETS),
    help=by_default(defaults.REFINER_PRESET),
)
@click.option("--config", type=options.EXISTING, help="TOML file of settings to change.")
@click.option("--local-scale", type=float, help="The local region's side over the flame's.")
@options.compile
@options.training
def train_refiner(**rest: Any) -> None:
    """Train FGL-GAN or LGC-GAN on pairs.

    \b
    flamesynth train-refiner pairs --method fgl --out refiner
    """
    run = flamesynth.train_refiner(**options.given(rest))
    click.echo(f"Weights, samples and curves in {run}")


@click.command()
@click.argument("dataset", type=options.EXISTING)
@options.out
@click.option("--method", type=METHODS, help=by_default(defaults.METHOD))
@click.option("--weights", type=options.EXISTING, help=by_default("ours", "A `train-refiner` run."))
@click.option("--flames", type=options.EXISTING, help="The dataset's library, if it has moved.")
@click.option("--backgrounds", type=options.EXISTING, help="Its backgrounds, if they have moved.")
@click.option("--occluder", type=options.EXISTING, help="Its occluder, if that has moved.")
@click.option("--local-scale", type=float, help="The local region's side over the flame's.")
@options.fire_class
@options.device
@options.overwrite
def refine(**rest: Any) -> None:
    """Add learned halo and reflection to a dataset, or to a folder of pictures.

    \b
    flamesynth refine data --out refined
    """
    click.echo(f"Dataset in {flamesynth.refine(**options.given(rest))}")


@click.command("train-placer")
@pairs_argument
@options.out
@options.training
def train_placer(**rest: Any) -> None:
    """Train OSPNet's neck and heads on pairs.

    \b
    flamesynth train-placer pairs --out placer --minutes 5
    """
    run = flamesynth.train_placer(**options.given(rest))
    click.echo(f"Weights, samples and curves in {run}")


@click.command()
@click.argument("source", metavar="FOLDER|IMAGE", type=options.EXISTING)
@options.out
@options.placer
@click.option("--region", type=options.EXISTING, help="Mask of where a flame's base may be.")
@click.option("--height", type=float, help="Flame height, as a fraction of the image's.")
@options.overwrite
def heatmap(**rest: Any) -> None:
    """Draw where `--placement ospnet` would stand a flame.

    \b
    flamesynth heatmap photos --out heat
    """
    click.echo(f"Heat maps in {flamesynth.heatmap(**options.given(rest))}")
