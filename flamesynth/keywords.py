"""From the keywords that several functions share to the objects that the backend takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.placing import Placer
from synth_backend.errors import InputError, named, require_choice

PLACEMENTS = ("random", "ospnet")

# A TOML file, its tables as a dict, or a whole config.
Config = Path | str | Mapping[str, Any] | PasteConfig | None


def configured(base: PasteConfig, config: Config, negatives: float | None = None) -> PasteConfig:
    """`base` with `config` and then `negatives` applied."""
    if isinstance(config, PasteConfig):
        base = config
    elif isinstance(config, Mapping):
        base = base.updated(config)
    elif config:
        base = base.with_file(Path(config))
    return base if negatives is None else base.updated({"fire": {"negatives": negatives}})


def chosen_placer(placement: str | None, placer: Path | str | None) -> Placer | None:
    """None for random placement. `placer` is a `train-placer` run, and implies OSPNet."""
    require_choice(named("placement"), placement or "random", PLACEMENTS)
    if placer and placement == "random":
        raise InputError(f"{named('placer')} goes with {named('placement', 'ospnet')}.")
    if not (placer or placement == "ospnet"):
        return None
    from synth_backend.placement.placer import OspPlacer

    return OspPlacer(placer)
