"""Option types and options that several commands share."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from synth_backend import defaults

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
_MEANT_TO_ADD = ("at", "height", "ignite_at", "preset", "format")


class Commands(click.Group):
    """A group whose commands never drop one of two values for an option in silence, as click would.

    Two inputs or two fires are refused, as both were meant. A later setting overrides an earlier.
    """

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, args: list[str]) -> None:
    options = [each for each in command.params if isinstance(each, click.Option)]
    counting: list[click.Parameter] = [
        click.Option([flag], multiple=True, is_flag=each.is_flag)
        for each in options
        for flag in (*each.opts, *each.secondary_opts)
    ]
    lenient = click.Command(None, params=counting).make_context(
        None, [*args], resilient_parsing=True, ignore_unknown_options=True
    )
    seen = {each.opts[0]: lenient.params[each.name or ""] or () for each in counting}
    for option in options:
        flags = [flag for flag in (*option.opts, *option.secondary_opts) if seen[flag]]
        if option.secondary_opts and len(flags) > 1:
            raise click.UsageError(f"{' and '.join(flags)} are opposites; give one of them.")
        texts = dict.fromkeys(text for flag in flags for text in seen[flag])
        repeated = len(texts) > 1 and not option.multiple
        if repeated and len({option.type(text, option) for text in texts}) > 1:
            given = f"{flags[0]} is given as {' and as '.join(texts)}"
            if option.type is EXISTING or option.name in _MEANT_TO_ADD:
                raise click.UsageError(f"{given}; it takes one value.")
            click.echo(f"{given}; the last is used.", err=True)


class Pair(click.ParamType):
    """Two numbers with a separator between them."""

    def __init__(
        self, name: str, separator: str, number: Callable[[str], Any], example: str
    ) -> None:
        self.name, self._separator, self._number, self._example = name, separator, number, example

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            first, second = map(self._number, re.split(self._separator, value))
        except ValueError:
            self.fail(f"{value!r} is not {self.name}, such as {self._example}.", param, ctx)
        return first, second


def numbers(text: str) -> tuple[float, ...]:
    """An option type: numbers with commas between them."""
    return tuple(map(float, text.split(",")))


def seconds_or_path(text: str) -> float | Path:
    """An option type: a time, or else a file."""
    try:
        return float(text)
    except ValueError:
        return Path(text)


def by_default(default: object, text: str = "") -> str:
    """An option's help, and what its function does when it is left out."""
    shown = f"{default:g}" if isinstance(default, float) else default
    return f"{text}  [default: {shown}]".lstrip()


def either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}."


SIZE = Pair("WxH", "[xX\u00d7]", int, "640x480")
POINT = Pair("X,Y", ",", float, "0.5,0.8")

out = click.option("--out", type=PATH, required=True, help="Folder to write.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Do the work again, and replace what an earlier job wrote."
)
seed = click.option(
    "--seed", type=int, help=by_default(defaults.SEED, "The same seed gives the same result.")
)
workers = click.option("--workers", type=int, help=by_default("one per core", "Processes to use."))
shard = click.option(
    "--shard", type=Pair("I/N", "/", int, "0/4"), help="Do part I of N, counted from 0."
)
ray = click.option(
    "--ray", metavar="ADDRESS", help="Run on this Ray cluster; `auto` finds a local one."
)
fire_class = click.option(
    "--fire-class",
    multiple=True,
    help="Flame's class where labels have several: a name, a number or R,G,B. May be repeated.",
)
detail = click.option(
    "--detail",
    type=int,
    help=by_default(
        f"{defaults.STILL_DETAIL} for stills, {defaults.VIDEO_DETAIL} for video",
        "Longer side of the closest look for small flames; 0 for none.",
    ),
)
placer = click.option("--placer", type=EXISTING, help=by_default("ours", "A `train-placer` run."))
compile = click.option(
    "--compile", is_flag=True, help="Use torch.compile, which takes minutes to start."
)
steps = click.option("--steps", type=int, help="Train for this many steps.")
minutes = click.option(
    "--minutes", type=float, help=by_default(defaults.MINUTES, "Train for this long.")
)
batch = click.option("--batch", type=int, help="Samples in each step, on each rank.")
learning_rate = click.option("--learning-rate", type=float, help="At its peak.")
loaders = click.option(
    "--workers",
    type=int,
    help=by_default(
        f"0 on a CPU, else up to {defaults.MOST_LOADERS}, as cores and memory allow",
        "Processes that make samples; 0 for none.",
    ),
)
device = click.option(
    "--device", help=by_default("the best one found", "Such as cpu, cuda, cuda:1 or mps.")
)
blend = click.option(
    "--blend",
    type=click.Choice(defaults.BLENDS),
    help=by_default(defaults.BLEND, "add and cut are the papers' baselines."),
)
paste_config = click.option("--config", type=EXISTING, help="TOML file of ranges to change.")
negatives = click.option("--negatives", type=float, help="Share of samples with no fire.")


def training(command: Callable[..., None]) -> Callable[..., None]:
    """The options of every command that trains."""
    for option in (overwrite, loaders, device, seed, learning_rate, batch, minutes, steps):
        command = option(command)
    return command


def placement(command: Callable[..., None]) -> Callable[..., None]:
    """--placement and --placer."""
    hint = by_default(defaults.PLACEMENT, "Uniform, or where a fire could burn.")
    return click.option("--placement", type=click.Choice(defaults.PLACEMENTS), help=hint)(
        placer(command)
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set. The rest keep the Python function's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def as_flag(parameter: str, value: str | None) -> str:
    """How the command line spells a parameter that an error names."""
    flag = f"--{parameter.replace('_', '-')}"
    return flag if value in (None, "True") else f"{flag} {value}"
