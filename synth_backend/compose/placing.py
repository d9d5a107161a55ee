"""Drawing a flame's place and height from what a placer says about its background."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Protocol

import cv2
import numpy as np

from ..flames.clip import Clip
from ..provenance import RealFire
from ..settings import Range
from .dice import Dice
from .recipe import Framing

_GRID = 56  # cells along each side of the shown picture
_MARGIN = 0.03  # of the picture: no base stands nearer to its sides
_HEADROOM = 0.6  # of a flame's height that should be below the picture's top
_NORMAL = NormalDist()


@dataclass(frozen=True)
class PlacementMap:
    """What a placer says of one flame on one whole background."""

    # (h, w, 3) float32 over the background: the logit of a base in that cell, then the mean and
    # spread of the logarithm of the flame's height over the background's.
    maps: np.ndarray
    size: tuple[int, int]  # the background's width and height, or any multiple

    def shown(self, framing: Framing, size: tuple[int, int]) -> "PlacementMap":
        """For the part that `framing` shows in a picture of (width, height)."""
        left, top, width, height = np.divide(framing.window(self.size, size), self.size * 2)
        rows, columns, _ = self.maps.shape
        step = np.array([width * columns, height * rows]) / _GRID
        matrix = np.column_stack(
            [np.diag(step), np.array([left * columns, top * rows]) + step / 2 - 0.5]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        maps: np.ndarray = cv2.warpAffine(
            self.maps, matrix, (_GRID, _GRID), None, flags, cv2.BORDER_REPLICATE
        )
        maps[..., 1] -= math.log(height)
        return PlacementMap(maps[:, ::-1] if framing.mirrored else maps, size)

    def chances(self, heights: Range) -> np.ndarray:
        """(h, w) weights of a base in each cell, for a flame whose height is in this range."""
        logit, mean, spread = self.maps.astype(float).transpose(2, 0, 1)
        nearest = np.clip(mean, *np.log(heights))
        score = logit - 0.5 * ((nearest - mean) / spread) ** 2
        y, x = ((np.arange(side) + 0.5) / side for side in logit.shape)
        usable = (y[:, None] >= _HEADROOM * min(heights[0], 1)) & (np.abs(x - 0.5) < 0.5 - _MARGIN)
        return np.asarray(np.exp(np.maximum(score - score.max(), -50)) * np.where(usable, 1, 1e-6))

    def draw(
        self, dice: Dice, heights: Range, at: tuple[float, float] | None, region: np.ndarray | None
    ) -> tuple[float, float, float]:
        """A base's x and y, and a height. The base is `at`, or in the (H, W) bool `region`."""
        x, y = at or _spot(dice, self.chances(heights), region)
        rows, columns, _ = self.maps.shape
        _, mean, spread = self.maps[
            min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
        ].tolist()
        tallest = min(heights[1], max(y / _HEADROOM, heights[0]))
        low, high = (_NORMAL.cdf((math.log(end) - mean) / spread) for end in (heights[0], tallest))
        height = mean + spread * _NORMAL.inv_cdf(min(max(dice.even((low, high)), 1e-9), 1 - 1e-9))
        return x, y, min(max(math.exp(height), heights[0]), tallest)


def _spot(dice: Dice, chances: np.ndarray, region: np.ndarray | None) -> tuple[float, float]:
    if region is not None:
        chances = (
            cv2.resize(chances, region.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) * region
        )
    totals = np.cumsum(chances)
    row, column = divmod(
        int(np.searchsorted(totals, dice.even((0, totals[-1])), "right")), chances.shape[1]
    )
    across, down = dice.rng.random(2).tolist() if region is None else (0.5, 0.5)
    return (column + across) / chances.shape[1], (row + down) / chances.shape[0]


class Placer(Protocol):
    """`synth_backend.placement.placer.OspPlacer` is one. It is sent to workers."""

    real_fire: RealFire
    digest: str  # of its weights

    def placement_map(
        self, key: str, read: Callable[[], np.ndarray], clip: Clip, frame: int
    ) -> PlacementMap:
        """For the background with this id, which `read` gives if it has not been seen before."""

    def sharing(self, folder: Path) -> AbstractContextManager[None]:
        """While this lasts, what one worker finds out about a background serves all."""
