"""Commands that make flame libraries."""

from pathlib import Path
from typing import Any

import click

import flamesynth
from synth_backend import defaults

from . import options
from .options import by_default


@click.command()
@options.out
@click.option(
    "--preset",
    help=by_default("a varied library", options.either(defaults.FLAME_PRESETS)),
)
@click.option("--config", type=options.EXISTING, help="TOML file of flame settings.")
@click.option(
    "--clips",
    type=int,
    help=by_default(f"{defaults.VARIED_CLIPS} varied, or 1 of a preset or config"),
)
@click.option("--frames", type=int, help=by_default(defaults.FRAMES, "Frames in each clip."))
@click.option("--size", type=options.SIZE, help=by_default("{}x{}".format(*defaults.CLIP_SIZE)))
@click.option(
    "--grid", type=int, help=by_default(defaults.GRID, "Solver cells along the longest side.")
)
@click.option("--engine", type=click.Choice(defaults.ENGINES), help=by_default(defaults.ENGINE))
@click.option(
    "--background",
    type=click.Choice(defaults.CLIP_BACKGROUNDS),
    help=by_default(defaults.CLIP_BACKGROUND),
)
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def render(out: Path, **rest: Any) -> None:
    """Simulate fires, and save them as a library of clips with masks.

    \b
    flamesynth render --out flames
    flamesynth render --out camp --preset campfire --frames 100 --size 1080x1080
    """
    _print_clips(flamesynth.render(out, **options.given(rest)), out)


@click.command("import-footage")
@click.argument("videos", metavar="VIDEO|FOLDER...", nargs=-1, required=True, type=options.EXISTING)
@options.out
@click.option(
    "--real/--synthetic",
    default=None,
    help="Whether the footage shows real fire. Everything made from it records this.",
)
@options.workers
@options.overwrite
def import_footage(videos: tuple[Path, ...], out: Path, **rest: Any) -> None:
    """Turn videos of flames on black or white into a library.

    \b
    flamesynth import-footage torch.mp4 pan.mov --out footage --real
    """
    _print_clips(flamesynth.import_footage(videos, out, **options.given(rest)), out)


def _print_clips(clips: list[Path], out: Path) -> None:
    click.echo(f"{len(clips)} clip{'s' * (len(clips) != 1)} in {out}")
