"""Errors that are the user's to fix."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

# How a reader writes a parameter and, if it is given, its value: `True` for a switch that is on.
Spelling = Callable[[str, str | None], str]

_NAMED = re.compile(r"\0(\w+)(?:=([^\0]*))?\0")  # no path or argument can hold a NUL


def named(parameter: str, value: str | bool | None = None) -> str:
    """A parameter in an error's message, by its Python name. Each interface spells it its way."""
    return f"\0{parameter}\0" if value is None else f"\0{parameter}={value}\0"


def as_keyword(parameter: str, value: str | None) -> str:
    if value is None:
        return f"`{parameter}`"
    return f"`{parameter}={value if value in ('True', 'False') else repr(value)}`"


class ExplainedError(Exception):
    """The message is one line that names the cause and the fix, and may hold `named` parameters.

    To quote one such error in another, use its `template`.
    """

    def __init__(self, template: str) -> None:
        self.template = template
        super().__init__(self.spelled(as_keyword))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.template,)

    def spelled(self, spelling: Spelling) -> str:
        return _NAMED.sub(lambda match: spelling(match[1], match[2]), self.template)


class InputError(ExplainedError, ValueError):
    """A bad file or option."""


class DivergedError(ExplainedError, ArithmeticError):
    """A training loss stopped being a number."""


class WorkerLostError(ExplainedError, ChildProcessError):
    """A process that did part of the job has gone."""


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f'{what} needs the {extra} extra: run `pip install ".[{extra}]"` in the flamesynth folder'
        + (", on Python 3.11 or 3.13, and not on ARM Linux." if extra == "blender" else ".")
    )


@contextmanager
def needs_extra(what: str, extra: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ImportError:
        raise missing_extra(what, extra) from None


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not one of `choices`, suggesting the nearest."""
    if isinstance(value, str) and value in choices:
        return
    near = get_close_matches(str(value), choices, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(choices)}."
    raise InputError(f"unknown {what} {value!r}; {hint}")


def require_range(what: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse a `value` outside `low` to `high`, and NaN."""
    if not low <= value <= high:
        limits = f"{low:,.10g} to {high:,.10g} {unit}".rstrip()
        raise InputError(f"{what} is {value}; it must be from {limits}.")
