"""The command that packages the Blender extension."""

from typing import Any

import click

from . import options


@click.command("build-addon")
@click.option("--out", type=options.PATH, required=True, help="Zip file to write.")
@click.option(
    "--platform", help="linux-x64, windows-x64, macos-arm64 or macos-x64.  [default: this machine]"
)
@click.option(
    "--python",
    type=click.Choice(["3.11", "3.13"]),
    help="3.11 for Blender 4.2 to 5.0, 3.13 for 5.1 and later.  [default: 3.11]",
)
def build_addon(**rest: Any) -> None:
    """Make the zip that installs flamesynth in Blender.

    \b
    flamesynth build-addon --out flamesynth.zip --platform windows-x64
    """
    from blender_addon import build

    path = build.build_addon(**options.given(rest))
    click.echo(f"Extension in {path} ({path.stat().st_size / 1e6:.0f} MB)")
