"""The command that packages the Blender extension."""

from typing import Any

import click

import flamesynth
from synth_backend import defaults

from . import options
from .options import by_default


@click.command("build-addon")
@click.option("--out", type=options.PATH, required=True, help="Zip file to write.")
@click.option("--platform", help=by_default("this machine", options.either(defaults.PLATFORMS)))
@click.option(
    "--python",
    type=click.Choice(defaults.PYTHONS),
    help=by_default(defaults.PYTHON, "Blender's own, which is 3.13 from Blender 5.1 on."),
)
def build_addon(**rest: Any) -> None:
    """Make the zip that installs flamesynth in Blender.

    \b
    flamesynth build-addon --out flamesynth.zip --platform windows-x64
    """
    path = flamesynth.build_addon(**options.given(rest))
    click.echo(f"Extension in {path} ({path.stat().st_size / 1e6:.0f} MB)")
