"""Commands that make flame libraries."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@options.out
@click.option(
    "--preset",
    help="pool, campfire, vehicle, window, wildfire, jet, candle or gas-burner.  "
    "[default: a varied library]",
)
@click.option("--config", type=options.EXISTING, help="TOML file of flame settings.")
@click.option("--clips", type=int, help="[default: 48 varied, or 1 of a preset or config]")
@click.option("--frames", type=int, help="Frames in each clip.  [default: 25]")
@click.option("--size", type=options.SIZE, help="[default: 512x512]")
@click.option("--grid", type=int, help="Solver cells along the longest side.  [default: 96]")
@click.option("--engine", type=click.Choice(["direct", "cycles"]), help="[default: direct]")
@click.option("--background", type=click.Choice(["black", "white"]), help="[default: black]")
@options.seed
@options.workers
@options.ray
@options.shard
@options.overwrite
def render(out: Path, preset: str | None, config: Path | None, **rest: Any) -> None:
    """Simulate fires, and save them as a library of clips with masks.

    \b
    flamesynth render --out flames
    flamesynth render --out camp --preset campfire --frames 100 --size 1080x1080
    """
    from synth_backend.flames.presets import load_spec, preset_spec
    from synth_backend.flames.render import render_library

    spec = load_spec(config, preset) if config else None if preset is None else preset_spec(preset)
    clips = render_library(out, spec, **options.given(rest))
    click.echo(f"{len(clips)} clip{'s' * (len(clips) != 1)} in {out}")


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
    from synth_backend.flames import footage

    clips = footage.import_footage(videos, out, **options.given(rest))
    click.echo(f"{len(clips)} clip{'s' * (len(clips) != 1)} in {out}")
