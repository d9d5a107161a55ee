"""Errors that are the user's to fix."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A bad file or option. The message is one line that names it and the fix."""


class DivergedError(ArithmeticError):
    """A training loss stopped being a number."""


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
