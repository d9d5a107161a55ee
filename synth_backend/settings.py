"""Frozen settings whose fields carry their limits, unit and description.

One declaration gives the validation, the TOML file, the panel's widget and the manual's table.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from .errors import InputError, require_choice, require_range
from .storage.files import read_text

Range = tuple[float, float]


@dataclass(frozen=True)
class About:
    """What a setting means and which values it takes."""

    description: str
    low: float = 0.0
    high: float = 1.0
    unit: str = ""
    choices: tuple[str, ...] = ()


def setting(default: Any, description: str, *limits: Any, choices: tuple[str, ...] = ()) -> Any:
    """Declare a field. `limits` are low, high and unit; a pair as `default` makes a range."""
    about = About(description, *limits, choices=choices)  # type: ignore[misc]
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True)
class Settings:
    """Base of every validated group of settings."""

    def __post_init__(self) -> None:
        for name, default, about in self.described():
            object.__setattr__(self, name, _checked(name, getattr(self, name), default, about))

    @classmethod
    def described(cls) -> list[tuple[str, Any, About]]:
        """Name, default and description of each field."""
        return [(item.name, item.default, item.metadata["about"]) for item in fields(cls)]

    def updated(self, values: Mapping[str, Any]) -> Self:
        """A copy with `values` set; an unknown name is an error."""
        names = [item.name for item in fields(self)]
        for name in values:
            require_choice("setting", name, names)
        return replace(self, **values)


def read_toml(path: Path) -> dict[str, Any]:
    """The table in a user's TOML file."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _checked(name: str, value: Any, default: Any, about: About) -> Any:
    if about.choices:
        require_choice(name, value, about.choices)
        return value
    if isinstance(default, tuple):
        pair = value if isinstance(value, list | tuple) else (value, value)
        if len(pair) != 2:
            raise InputError(f"{name} is {value!r}; give one number or [low, high].")
        low, high = (_checked(name, end, default[0], about) for end in pair)
        if low > high:
            raise InputError(f"{name} is {value!r}; put the lower number first.")
        return low, high
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise InputError(f"{name} is {value!r}; it must be true or false, without quotes.")
        return value
    whole = isinstance(default, int)
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} is {value!r}; it must be {kind}, without quotes or unit.")
    number: Any = value
    require_range(name, number, about.low, about.high, about.unit)
    return int(number) if whole else float(number)
