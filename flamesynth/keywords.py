"""From the keywords that several functions share to the objects that the backend takes."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from synth_backend.defaults import PLACEMENT, PLACEMENTS
from synth_backend.errors import InputError, named, require_choice

if TYPE_CHECKING:
    from synth_backend.compose.config import PasteConfig
    from synth_backend.compose.placing import Placer

Paths: TypeAlias = Path | str | Iterable[Path | str]  # one, or several
Classes: TypeAlias = str | int | Iterable[str | int]  # a name, a number or "R,G,B", or several
Table: TypeAlias = Path | str | Mapping[str, Any] | None  # a TOML file, or its contents as a dict
Config: TypeAlias = Union[Table, "PasteConfig"]


def path_list(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]


def class_list(classes: Classes) -> tuple[str, ...]:
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        return (str(classes),)
    return tuple(map(str, classes))


def require_whole(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Integral):
            raise InputError(f"{named(name)} is {number!r}; give a whole number.")


def configured(
    base: "PasteConfig", config: Config, negatives: float | None = None
) -> "PasteConfig":
    """`base` with `config` and then `negatives` applied."""
    if isinstance(config, Mapping):
        base = base.updated(config)
    elif isinstance(config, str | os.PathLike):
        base = base.with_file(Path(config))
    elif config is not None:
        base = config
    return base if negatives is None else base.updated({"fire": {"negatives": negatives}})


def chosen_placer(placement: str | None, placer: Path | str | None) -> "Placer | None":
    """None for random placement. `placer` is a `train-placer` run, and implies OSPNet."""
    placement = placement or ("ospnet" if placer else PLACEMENT)
    require_choice(named("placement"), placement, PLACEMENTS)
    if placement == "random":
        if placer:
            raise InputError(f"{named('placer')} goes with {named('placement', 'ospnet')}.")
        return None
    from synth_backend.placement.placer import OspPlacer

    return OspPlacer(placer)
