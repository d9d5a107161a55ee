"""Named fires, random variations of them, and the TOML file that holds a spec."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ..errors import InputError, require_choice, require_range
from ..limits import MAX_SEED
from ..settings import Range, read_toml
from ..storage.files import write_bytes
from .sources import GRAVITY, flame_height
from .spec import FlameSpec

PRESETS = {
    "pool": FlameSpec(),
    "campfire": FlameSpec("crib", 0.7, 0.8, 0.2, 0.7, 1900, 0.1),
    "vehicle": FlameSpec("patches", 3.5, 0.9, 1.0, 0.9, 1900, 0.8, elevation=5),
    "window": FlameSpec("window", 1.5, 1.0, 0.6, 0.85, 1900, 0.55, azimuth=30, elevation=-5),
    "wildfire": FlameSpec("line", 8.0, 1.0, 0.8, 0.85, 1900, 0.35, azimuth=15),
    "jet": FlameSpec("nozzle", 0.25, 8.0, 0.0, 0.7, 2100, 0.1),
    "candle": FlameSpec("wick", 0.008, 2.0, 0.0, 0.0, 2200, 0.0, elevation=0),
    "gas-burner": FlameSpec("ring", 0.16, 0.5, 0.0, 0.1, 2000, 0.0, 1.0, elevation=25),
}


@dataclass(frozen=True)
class Variety:
    """How far a random fire strays from its preset."""

    # One turn of this cycle is a varied library; accidental fires come up most often.
    cycle: tuple[str, ...] = (
        *("pool", "vehicle", "campfire", "window", "wildfire", "vehicle", "jet", "candle"),
        *("vehicle", "window", "pool", "campfire", "wildfire", "vehicle", "window", "gas-burner"),
        *("pool", "vehicle", "campfire", "window", "wildfire", "vehicle", "pool", "candle"),
    )
    size_factor: Range = (0.5, 1.4)
    intensity_factor: Range = (0.5, 1.6)
    wind_froude: Range = (-0.45, 0.45)
    turbulence_factor: Range = (0.7, 1.25)
    kelvin_shift: Range = (-150.0, 200.0)
    soot_factor: Range = (0.3, 1.4)
    azimuth_shift: Range = (-60.0, 60.0)
    elevation_shift: Range = (-8.0, 20.0)
    distance: Range = (2.0, 6.0)


VARIETY = Variety()


def random_spec(seed: int, index: int = 0) -> FlameSpec:
    """Fire number `index` of the varied library with this `seed`."""
    require_range("the seed", seed, 0, MAX_SEED)
    rng = np.random.default_rng([seed, index])
    base = PRESETS[VARIETY.cycle[(seed + index) % len(VARIETY.cycle)]]
    return varied(replace(base, size=base.size * rng.uniform(*VARIETY.size_factor)), rng)


def varied(base: FlameSpec, rng: np.random.Generator) -> FlameSpec:
    """Another fire on the same fuel source, from another angle."""
    intensity = base.intensity * rng.uniform(*VARIETY.intensity_factor)
    base = replace(base, intensity=max(0.1, min(intensity, 100)))
    draught = math.sqrt(GRAVITY * flame_height(base)) * base.turbulence
    drawn = {
        "size": base.size,
        "intensity": base.intensity,
        "wind": draught * rng.uniform(*VARIETY.wind_froude),
        "turbulence": base.turbulence * rng.uniform(*VARIETY.turbulence_factor),
        "colour_temperature": base.colour_temperature + rng.uniform(*VARIETY.kelvin_shift),
        "soot": base.soot * rng.uniform(*VARIETY.soot_factor),
        "azimuth": base.azimuth + rng.uniform(*VARIETY.azimuth_shift),
        "elevation": base.elevation + rng.uniform(*VARIETY.elevation_shift),
        "distance": rng.uniform(*VARIETY.distance),
    }
    rounded = {
        name: float(f"{min(max(drawn[name], about.low), about.high):.4g}")
        for name, _, about in base.described()
        if name in drawn
    }
    return base.updated({**rounded, "seed": int(rng.integers(MAX_SEED))})


def preset_spec(name: str) -> FlameSpec:
    """The spec of a named preset."""
    require_choice("preset", name, PRESETS)
    return PRESETS[name]


def load_spec(path: Path, preset: str | None = None) -> FlameSpec:
    """The fields in a TOML file, on top of `preset` or else the file's own `preset` key."""
    values = read_toml(path)
    try:
        return _spec_of(values, preset)
    except InputError as error:
        raise InputError(f"{path}: {error.template}") from None


def chosen_spec(
    preset: str | None, config: Path | str | Mapping[str, Any] | None
) -> FlameSpec | None:
    """A preset, with the fields of a TOML file or a dict on top. None if neither is given."""
    if config is None:
        return None if preset is None else preset_spec(preset)
    return (
        _spec_of(config, preset) if isinstance(config, Mapping) else load_spec(Path(config), preset)
    )


def _spec_of(values: Mapping[str, Any], preset: str | None) -> FlameSpec:
    fields = {name: value for name, value in values.items() if name != "preset"}
    return preset_spec(preset or values.get("preset", "pool")).updated(fields)


def save_spec(spec: FlameSpec, path: Path) -> None:
    """Write every field as the TOML that `load_spec` reads."""
    write_bytes(path, tomli_w.dumps(asdict(spec)).encode())
