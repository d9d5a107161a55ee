"""How much light the gas gives off and takes away. Both engines use these tables.

Per flame height travelled:
    emission   = sheet(fuel) * colour(temperature)
    extinction = sheet(fuel) * flame_opacity + smoke * smoke_opacity
"""

from dataclasses import dataclass

import numpy as np

from .solver import STOICHIOMETRIC_FUEL
from .spec import FlameSpec

SECOND_RADIATION_CONSTANT = 14388.0  # micrometre kelvin
CAMERA_BANDS = np.array([0.620, 0.540, 0.450])  # micrometres: red, green, blue
DAYLIGHT = 6500.0  # kelvin, the white point

# Fuel fractions and weights of a piecewise-linear curve: a thin sheet around a dim core.
SHEET_EDGE = STOICHIOMETRIC_FUEL - 0.03
SHEET_FUEL = np.array([0.0, SHEET_EDGE, STOICHIOMETRIC_FUEL, 0.15, 0.25, 1.0])
SHEET_WEIGHT = np.array([0.0, 0.0, 1.0, 0.2, 0.035, 0.02])

_BRIGHTNESS = 720.0
_COLDEST = 0.62  # soot temperature in the coldest gas, as a share of the hottest
_RADICAL_BLUE = np.array([0.03, 0.11, 0.75])  # CH and C2 bands of a premixed flame, linear RGB


@dataclass(frozen=True)
class Radiance:
    """The optical properties of one fire."""

    colours: np.ndarray  # (32, 3) linear RGB, at even steps of temperature from 0 to 1
    flame_opacity: float
    smoke_opacity: float

    @classmethod
    def of(cls, spec: FlameSpec) -> "Radiance":
        heat = np.linspace(0, 1, 32)[:, None]
        kelvin = spec.colour_temperature * (_COLDEST + (1 - _COLDEST) * heat / 0.85)
        soot = black_body(kelvin) / black_body(np.array(spec.colour_temperature))[0]
        colours = (1 - spec.premixing) ** 2 * soot + spec.premixing * _RADICAL_BLUE * heat**2 / 2
        opacity = (2 + 18 * spec.soot) * (1 - spec.premixing)
        return cls(colours * _BRIGHTNESS * (1 + 1.5 * spec.soot), opacity, 110 * spec.soot**1.5)


def black_body(kelvin: np.ndarray) -> np.ndarray:
    """Linear RGB of a black body by Wien's law, with daylight as (1, 1, 1)."""
    return np.exp(SECOND_RADIATION_CONSTANT / CAMERA_BANDS * (1 / DAYLIGHT - 1 / kelvin))
