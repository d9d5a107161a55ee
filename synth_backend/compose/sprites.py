"""Fetching library frames and warping them into the picture."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import numpy as np

from ..cache import ArrayCache
from ..flames.clip import Clip
from ..flames.layers import read_layers
from ..kernels import f32, kernel
from .recipe import Patch, Sprite

_COARSEST = 6  # halvings
_MOST_PRELOADED = 400  # frames
# Every half float by its bits: looking them up is several times faster than NumPy's cast.
_HALF_FLOATS = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Clips(Sequence[Clip]):
    """Clips, and their frames as sprites through a cache of bounded size. Threads may share it."""

    def __init__(self, clips: Iterable[Clip], cache: ArrayCache) -> None:
        self._clips = {clip.id: clip for clip in clips}
        self._order, self.cache = tuple(self._clips.values()), cache

    @classmethod
    def of(cls, clips: Iterable[Clip], cache_bytes: int = 300 << 20) -> "Clips":
        return cls(clips, ArrayCache(cache_bytes))

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: Any) -> Any:
        return self._order[index]

    def __iter__(self) -> Iterator[Clip]:
        return iter(self._order)

    def only(self, clips: Iterable[Clip]) -> "Clips":
        """Some of them, with the same cache."""
        return Clips(clips, self.cache)

    def preload(self) -> None:
        """Decode the frames now, or as many as is soon done, so that no sample waits for one."""
        frames = ((clip, frame) for clip in self for frame in clip.developed_frames)
        for clip, frame in islice(frames, _MOST_PRELOADED):
            self._shrunk(clip, frame, _COARSEST)

    def patch(self, sprite: Sprite, size: tuple[int, int]) -> Patch | None:
        clip = self._clips[sprite.clip]
        _, top, _, bottom = clip.boxes[sprite.frame] or (0, 0, 0, 1)
        scale = sprite.height * size[1] / (bottom - top)
        halvings = halvings_for(scale)
        layers, corner = self._shrunk(clip, sprite.frame, halvings)
        base = ((clip.base[0] - corner[0]) / 2**halvings, (bottom - corner[1]) / 2**halvings)
        return warped(layers, base, scale * 2**halvings, clip.level, sprite, size)

    def _shrunk(self, clip: Clip, frame: int, halvings: int) -> tuple[np.ndarray, tuple[int, int]]:
        if held := self.cache.get((clip.id, frame, halvings)):
            layers, corner = held
        elif halvings:
            layers, corner = self._shrunk(clip, frame, halvings - 1)
            layers = halved(layers)
        else:
            layers, corner = read_layers(clip.layers_path(frame))
        # The whole frame is kept as the file's half floats, from which its first half is soon made.
        if not held and halvings != 1:
            self.cache.put((clip.id, frame, halvings), layers, corner)
        return (layers if halvings else _widened(layers.view(np.uint16), _HALF_FLOATS)), corner


@dataclass(frozen=True)
class Moment:
    """The fire in one frame. It stands for every sprite."""

    layers: np.ndarray  # (H, W, 4) float32
    base: tuple[float, float]
    height: float  # pixels of `layers` that a sprite's height stands for
    level: float

    def patch(self, sprite: Sprite, size: tuple[int, int]) -> Patch | None:
        scale, layers = sprite.height * size[1] / self.height, self.layers
        halvings = halvings_for(scale)
        for _ in range(halvings):
            layers = halved(layers)
        base = (self.base[0] / 2**halvings, self.base[1] / 2**halvings)
        return warped(layers, base, scale * 2**halvings, self.level, sprite, size)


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
