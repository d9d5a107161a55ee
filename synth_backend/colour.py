"""sRGB and linear light, by table."""

from typing import Any

import numpy as np

from .kernels import clamp, f32, inline

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """Linear light of sRGB values from 0 to 1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """sRGB values of non-negative linear light."""
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


DECODING = to_linear(np.arange(256) / 255).astype(np.float32)

# An encoding table holds the 8-bit value for each of these light levels. They are spaced by their
# square root, so that shadows are resolved, and reach past white, so that a curve can roll off.
_ENTRIES, _BRIGHTEST = 4096, 16.0
LEVELS = ((np.arange(_ENTRIES) + 0.5) / _ENTRIES) ** 2 * _BRIGHTEST


def encoding_table(display: np.ndarray) -> np.ndarray:
    """The table of a curve, given its values from 0 to 1 at `LEVELS`."""
    table: np.ndarray = np.rint(np.clip(display, 0, 1) * 255).astype(np.uint8)
    return table


ENCODING = encoding_table(to_srgb(LEVELS))


@inline
def table_entry(light: float) -> Any:
    """Where an encoding table holds the 8-bit value of linear `light`."""
    root = np.sqrt(clamp(light, 0, _BRIGHTEST)) * f32(_ENTRIES / _BRIGHTEST**0.5)
    return np.uint32(min(root, f32(_ENTRIES - 1)))
