"""A tiling block of smooth noise, for stirring the flow and for detail finer than a cell."""

from functools import cache
from typing import Any

import numpy as np

from ..interpolation import interpolate4
from ..kernels import f32, inline

PERIOD = 64  # texels
_WAVELENGTH = 9.0  # texels, at the spectrum's peak


@cache
def noise_block() -> np.ndarray:
    """(65, 65, 65, 4) float32 of unit variance: a divergence-free vector, then a scalar."""
    white = np.random.default_rng(0).standard_normal((4, PERIOD, PERIOD, PERIOD))
    full, half = np.fft.fftfreq(PERIOD), np.fft.rfftfreq(PERIOD)
    kz, ky, kx = np.meshgrid(full, full, half, indexing="ij")
    k = np.sqrt(kx**2 + ky**2 + kz**2) * _WAVELENGTH
    k[0, 0, 0] = 1e-6
    a, b, c, d = np.fft.rfftn(white, axes=(1, 2, 3)) * np.exp(-(np.log(k) ** 2) / 0.4) / k**2.5
    curl = [1j * (ky * c - kz * b), 1j * (kz * a - kx * c), 1j * (kx * b - ky * a), d * k]
    block = np.fft.irfftn(np.array(curl), s=(PERIOD,) * 3, axes=(1, 2, 3))
    block /= block.std(axis=(1, 2, 3), keepdims=True)
    wrapped = np.pad(np.moveaxis(block, 0, -1), [(0, 1)] * 3 + [(0, 0)], mode="wrap")
    return np.ascontiguousarray(wrapped, dtype=np.float32)


@inline
def wrapped_texel(at: float) -> Any:
    return f32(at) - f32(PERIOD) * np.floor(f32(at) * f32(1 / PERIOD))


@inline
def noise_at(block: np.ndarray, x: float, y: float, z: float) -> Any:
    """The four channels at any position, in texels."""
    return interpolate4(block, (wrapped_texel(x), wrapped_texel(y), wrapped_texel(z)))
