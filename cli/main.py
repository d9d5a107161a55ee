"""The command group, and how failures reach the user."""

import logging
import sys

import click

from synth_backend import __version__
from synth_backend.errors import DivergedError, InputError

from . import addon, datasets, demo, flames, models, realism


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="flamesynth")
def flamesynth() -> None:
    """Labelled synthetic fire for training fire detectors. Start with `flamesynth demo`."""


for command in (
    demo.demo,
    flames.render,
    flames.import_footage,
    datasets.paste,
    datasets.inspect,
    datasets.export,
    realism.pairs,
    realism.train_refiner,
    realism.refine,
    realism.train_placer,
    realism.heatmap,
    models.train,
    models.predict,
    models.evaluate,
    addon.build_addon,
):
    flamesynth.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can fix ends in one line on stderr, with no traceback."""
    logging.basicConfig(format="%(message)s")
    try:
        flamesynth.main(arguments, "flamesynth", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        sys.exit(f"Error: {error.format_message()}")
    except (InputError, DivergedError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory; try fewer --workers, or a smaller --size or --grid.")
    except click.Abort:
        click.echo("Stopped. Run the same command to resume.", err=True)
        sys.exit(130)
