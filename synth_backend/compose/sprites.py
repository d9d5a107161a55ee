"""Fetching library frames and warping them into the picture."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from ..cache import ArrayCache
from ..flames.clip import Clip
from ..flames.layers import read_layers
from ..kernels import f32, kernel
from .recipe import Sprite

_COARSEST = 6  # halvings
# Every half float by its bits: looking them up is several times faster than NumPy's cast.
_HALF_FLOATS = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Patch:
    """A sprite's layers over a window of the picture."""

    window: Window
    layers: np.ndarray  # (h, w, 4) float32: linear emission and opacity
    level: float  # its clip's typical emission


class Sprites(Protocol):
    def patch(self, sprite: Sprite, size: tuple[int, int]) -> Patch | None:
        """The sprite in a picture of (width, height), unless it falls outside."""


class LibrarySprites:
    """Sprites read from clips, through a cache of bounded size. Threads may share it."""

    def __init__(self, clips: Iterable[Clip], cache_bytes: int) -> None:
        self._clips = {clip.id: clip for clip in clips}
        self._cache = ArrayCache(cache_bytes)

    def patch(self, sprite: Sprite, size: tuple[int, int]) -> Patch | None:
        clip = self._clips[sprite.clip]
        _, top, _, bottom = clip.boxes[sprite.frame] or (0, 0, 0, 1)
        scale = sprite.height * size[1] / (bottom - top)
        halvings = halvings_for(scale)
        layers, corner = self._shrunk(clip, sprite.frame, halvings)
        base = ((clip.base[0] - corner[0]) / 2**halvings, (bottom - corner[1]) / 2**halvings)
        return warped(layers, base, scale * 2**halvings, clip.level, sprite, size)

    def _shrunk(self, clip: Clip, frame: int, halvings: int) -> tuple[np.ndarray, tuple[int, int]]:
        if held := self._cache.get((clip.id, frame, halvings)):
            layers, corner = held
        elif halvings:
            layers, corner = self._shrunk(clip, frame, halvings - 1)
            layers = halved(layers)
        else:
            layers, corner = read_layers(clip.layers_path(frame))
        # The whole frame is kept as the file's half floats, from which its first half is soon made.
        if not held and halvings != 1:
            self._cache.put((clip.id, frame, halvings), layers, corner)
        return (layers if halvings else _widened(layers.view(np.uint16), _HALF_FLOATS)), corner


def halvings_for(scale: float) -> int:
    """How often to halve layers first, so that showing them at `scale` does not alias."""
    return min(max(0, math.floor(0.3 - math.log2(scale))), _COARSEST)


@kernel
def _widened(bits: np.ndarray, half_floats: np.ndarray) -> np.ndarray:
    flat, wide = bits.reshape(-1), np.empty(bits.size, np.float32)
    for i in range(len(flat)):
        wide[i] = half_floats[flat[i]]
    return wide.reshape(bits.shape)


@kernel
def halved(layers: np.ndarray) -> np.ndarray:
    """Each pixel is the mean of four, with nothing beyond an odd side."""
    height, width, _ = layers.shape
    half, quarter = np.zeros(((height + 1) // 2, (width + 1) // 2, 4), np.float32), f32(0.25)
    for y in range(height):
        row, out = layers[y].reshape(-1), half[y >> 1].reshape(-1)
        for x in range(width // 2):
            for c in range(4):
                out[4 * x + c] = (
                    out[4 * x + c] + quarter * row[8 * x + c] + quarter * row[8 * x + 4 + c]
                )
        if width % 2:
            out[-4:] += quarter * row[-4:]
    return half


def warped(
    layers: np.ndarray,
    base: tuple[float, float],
    scale: float,
    level: float,
    sprite: Sprite,
    size: tuple[int, int],
) -> Patch | None:
    """`layers`, enlarged by `scale`, with the point `base` at the sprite's place."""
    shear = -math.tan(math.radians(sprite.lean))
    linear = scale * np.array([[sprite.stretch, shear], [0, 1]])
    shift = np.array([sprite.x * size[0], sprite.y * size[1]]) - linear @ base
    height, width, _ = layers.shape
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ linear.T + shift
    left, top = np.maximum(np.floor(corners.min(axis=0) - scale), 0).astype(int)
    right, bottom = np.minimum(np.ceil(corners.max(axis=0) + scale), size).astype(int)
    if left >= right or top >= bottom:
        return None
    # OpenCV puts pixel centres, not corners, at whole coordinates.
    matrix = np.column_stack([linear, shift - (left, top) + linear @ (0.5, 0.5) - 0.5])
    pixels = cv2.warpAffine(layers, matrix, (int(right - left), int(bottom - top)))
    return Patch((slice(top, bottom), slice(left, right)), pixels, level)


def softened(patch: Patch, across: float, up: float, size: tuple[int, int]) -> Patch:
    """The patch under a near-Gaussian blur of these sigmas in pixels, grown to hold it."""
    if up < 0.35:
        return patch
    (rows, columns), reach = patch.window, math.ceil(2.5 * up)
    top, bottom = min(reach, rows.start), min(reach, size[1] - rows.stop)
    left, right = min(reach, columns.start), min(reach, size[0] - columns.stop)
    layers = cv2.copyMakeBorder(patch.layers, top, bottom, left, right, cv2.BORDER_CONSTANT)
    if up < 3:
        layers = cv2.GaussianBlur(layers, (0, 0), across, sigmaY=up)
    else:  # two box filters cost the same at any width
        box = (int(2.45 * across) | 1, int(2.45 * up) | 1)
        layers = cv2.blur(cv2.blur(layers, box), box)
    window = np.s_[
        rows.start - top : rows.stop + bottom, columns.start - left : columns.stop + right
    ]
    return Patch(window, layers, patch.level)
