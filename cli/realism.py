"""Commands that learn how fire lights a scene, and where it stands."""

from pathlib import Path
from typing import Any

import click

from . import options

METHODS = click.Choice(["fgl", "lgc"])
pairs_argument = click.argument("pairs", nargs=-1, required=True, type=options.EXISTING)


@click.command()
@options.out
@click.option("--rendered", type=int, metavar="N", help="Render this many pairs with Cycles.")
@click.option("--textures", type=options.EXISTING, help="More photographs for their surfaces.")
@click.option("--photos", type=options.EXISTING, help="A labelled dataset of real fire.")
@click.option("--lama", type=options.EXISTING, help="LaMa as ONNX.  [default: OpenCV's inpainting]")
@options.fire_class
@click.option(
    "--video", type=options.EXISTING, help="A fire filmed by a fixed camera, or a folder of such."
)
@click.option(
    "--fire-free",
    metavar="SECONDS|IMAGE",
    help="The scene with no fire.  [default: the first frame that looks so]",
)
@click.option("--side", type=int, help="Longer side in pixels.  [default: 256 rendered, else 512]")
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def pairs(fire_free: str | None, **rest: Any) -> None:
    """Make training pairs for a refiner or a placer.

    \b
    flamesynth pairs --rendered 960 --out pairs
    flamesynth pairs --photos photographs --out real-pairs
    """
    from synth_backend.refine.pairs.make import make_pairs

    if fire_free is not None:
        try:
            rest["fire_free"] = float(fire_free)
        except ValueError:
            rest["fire_free"] = Path(fire_free)
    click.echo(f"Pairs in {make_pairs(**options.given(rest))}")


@click.command("train-refiner")
@pairs_argument
@click.option("--method", type=METHODS, required=True)
@options.out
@click.option("--preset", type=click.Choice(["slim", "paper"]), help="[default: slim]")
@click.option("--config", type=options.EXISTING, help="TOML file of settings to change.")
@click.option("--local-scale", type=float, help="The local region's side over the flame's.")
@options.compile
@options.training
def train_refiner(config: Path | None, local_scale: float | None, **rest: Any) -> None:
    """Train FGL-GAN or LGC-GAN on pairs.

    \b
    flamesynth train-refiner pairs --method fgl --out refiner
    """
    from synth_backend.refine import train
    from synth_backend.settings import read_toml

    settings = (read_toml(config) if config else {}) | options.given({"local_scale": local_scale})
    run = train.train_refiner(settings=settings, **options.given(rest))
    click.echo(f"Weights, samples and curves in {run}")


@click.command()
@click.argument("dataset", type=options.EXISTING)
@options.out
@click.option("--method", type=METHODS, help="[default: fgl]")
@click.option("--weights", type=options.EXISTING, help="A `train-refiner` run.  [default: ours]")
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
    from synth_backend.refine import refine as refinement

    click.echo(f"Dataset in {refinement.refine(**options.given(rest))}")


@click.command("train-placer")
@pairs_argument
@options.out
@options.training
def train_placer(**rest: Any) -> None:
    """Train OSPNet's neck and heads on pairs.

    \b
    flamesynth train-placer pairs --out placer --minutes 5
    """
    from synth_backend.placement import train

    click.echo(f"Weights, samples and curves in {train.train_placer(**options.given(rest))}")


@click.command()
@click.argument("source", metavar="FOLDER|IMAGE", type=options.EXISTING)
@options.out
@options.placer
@click.option("--region", type=options.EXISTING, help="Mask of where a flame's base may be.")
@click.option("--height", type=float, help="Flame height, as a fraction of the image's.")
@options.overwrite
def heatmap(region: Path | None, height: float | None, **rest: Any) -> None:
    """Draw where `--placement ospnet` would stand a flame.

    \b
    flamesynth heatmap photos --out heat
    """
    from synth_backend.compose.site import Site
    from synth_backend.placement.heatmap import write_heat_maps

    out = write_heat_maps(site=Site(height=height, region=region), **options.given(rest))
    click.echo(f"Heat maps in {out}")
