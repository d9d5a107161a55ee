"""The command group, and how failures reach the user."""

import logging
import re
import sys

import click

from synth_backend import __version__
from synth_backend.errors import ExplainedError

from . import addon, datasets, demo, flames, models, options, realism

# torch and OpenCV say this in errors of many types, and in other words on each device.
_OUT_OF_MEMORY = re.compile(
    "MemoryError|(out of|insufficient|shared) memory|DefaultCPUAllocator|bad_alloc|ALLOC_FAILED",
    re.IGNORECASE,
)
_LOST_LOADER = re.compile("DataLoader worker .*(is killed|exited unexpectedly)")
_SIZES = ("--batch", "--crop", "--workers", "--size", "--side", "--grid", "--detail")


@click.group(
    cls=options.Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="flamesynth")
def flamesynth() -> None:
    """Labelled synthetic fire for training fire detectors. Start with `flamesynth demo`."""
    from synth_backend.parallel import set_up_own_process

    set_up_own_process()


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
    except ExplainedError as error:
        sys.exit(f"Error: {error.spelled(options.as_flag)}")
    except OSError as error:
        sys.exit(f"Error: {error}")
    except click.Abort:
        click.echo("Stopped. Run the same command to resume.", err=True)
        sys.exit(130)
    except Exception as error:
        if problem := _lack(error, sys.argv[1:] if arguments is None else arguments):
            sys.exit(f"Error: {problem}")
        raise


def _lack(error: Exception, arguments: list[str]) -> str | None:
    """What the machine lacks and what to do about it, if that is the cause of `error`."""
    if isinstance(error, ModuleNotFoundError) and error.name in ("timm", "torch", "torchvision"):
        return "this command needs torch, which is not installed; there is none for Intel Macs."
    if _OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}"):
        cause = "out of memory"
    elif _LOST_LOADER.search(str(error)):
        cause = "a worker was killed, perhaps for lack of memory"
    else:
        return None
    flags = {name for each in flamesynth.commands[arguments[0]].params for name in each.opts}
    sizes = " or ".join(name for name in _SIZES if name in flags)
    advice = f"lower {sizes}" if sizes else "close other programs"
    if "--device" in flags and re.search("CUDA|CUBLAS|CUDNN|HIP|MPS", str(error)):
        advice += ", or use --device cpu"
    return f"{cause}; {advice}."
