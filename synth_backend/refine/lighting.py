"""Applying a generator's coarse light to a picture of any size, whose detail it keeps."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..datasets.annotation import Size
from ..interpolation import interpolate8
from ..kernels import clamp, f32, inline, kernel
from ..pairs.region import Region

# Flame pixels take light in full up to the first level, since the scene shows through them, and
# none from the second on: the flame keeps its own colours and outline.
BRIGHT = (0.25, 0.6)
_MOST_SIDE = 512  # pixels, of a map that gathers the local regions


def no_light() -> np.ndarray:
    """A light map is (h, w, 8) float32 over the whole picture: 3 gains, 3 offsets, 2 unused."""
    return np.zeros((2, 2, 8), np.float32)


def gathered(lights: Iterable[tuple[Region, np.ndarray]], size: Size) -> np.ndarray:
    """Local region recovery: one map from each region's (S, S, 8) light, in a picture of `size`."""
    scale = min(1, _MOST_SIDE / max(size))
    width, height = (max(2, round(side * scale)) for side in size)
    total = np.zeros((height, width, 8), np.float32)
    for region, light in lights:
        _add_region(
            total, light, *region.to_crop(size, (width, height), len(light)).ravel()[[0, 2, 4, 5]]
        )
    return total


def relit(image: np.ndarray, mask: np.ndarray, local: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 sRGB `image` under two maps in turn. `mask` is (H, W) uint8, 255 in flame."""
    return _relit(np.ascontiguousarray(image), np.ascontiguousarray(mask), local, whole)


@kernel
def _add_region(
    total: np.ndarray, light: np.ndarray, sx: float, dx: float, sy: float, dy: float
) -> None:
    last = len(light) - 1
    for y in range(max(int(-dy / sy), 0), min(int((last - dy) / sy) + 1, total.shape[0])):
        for x in range(max(int(-dx / sx), 0), min(int((last - dx) / sx) + 1, total.shape[1])):
            here = interpolate8(light, (f32(x * sx + dx), f32(y * sy + dy)))
            for c in range(8):
                # Light adds up in linear terms, which are about the squares of these.
                both = total[y, x, c] * abs(total[y, x, c]) + here[c] * abs(here[c])
                total[y, x, c] = np.copysign(np.sqrt(abs(both)), both)


@kernel
def _relit(image: np.ndarray, mask: np.ndarray, local: np.ndarray, whole: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    out, half, level = np.empty_like(image), f32(0.5), f32(1 / 255)
    lx, ly = f32(local.shape[1] / width), f32(local.shape[0] / height)
    wx, wy = f32(whole.shape[1] / width), f32(whole.shape[0] / height)
    for y in range(height):
        for x in range(width):
            cx, cy, flame = f32(x) + half, f32(y) + half, f32(mask[y, x]) * level
            pixel = (image[y, x, 0] * level, image[y, x, 1] * level, image[y, x, 2] * level)
            pixel = _under(pixel, flame, interpolate8(local, (cx * lx - half, cy * ly - half)))
            pixel = _under(pixel, flame, interpolate8(whole, (cx * wx - half, cy * wy - half)))
            for c in range(3):
                out[y, x, c] = np.uint8(pixel[c] * f32(255) + half)
    return out


@inline
def _under(pixel: Any, flame: float, light: Any) -> Any:
    r, g, b = pixel
    taken = f32(1) - flame * clamp(
        (max(r, g, b) - f32(BRIGHT[0])) * f32(1 / (BRIGHT[1] - BRIGHT[0])), 0, 1
    )
    return (
        clamp(r + taken * (r * light[0] + light[3]), 0, 1),
        clamp(g + taken * (g * light[1] + light[4]), 0, 1),
        clamp(b + taken * (b * light[2] + light[5]), 0, 1),
    )
