"""The one rule for what is an alarm. False alarms, fires found, delay and calibration all use it.

A picture's level is the score of its best detection: it alarms at every threshold up to that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synth_backend.datasets.annotation import Annotation, Instance
from synth_backend.defaults import MIN_AREA, THRESHOLD
from synth_backend.errors import named, require_range

CONFIDENT = 0.5  # a run's score at its logit threshold
SILENT = -math.inf  # the level of a picture with no detection
_LEAST_IOU, _LEAST_INSIDE = 0.1, 0.5  # either puts a detection's box on a fire's


@dataclass(frozen=True)
class AlarmRule:
    """A detection is an alarm if it scores `threshold` and covers `min_area` of its picture."""

    threshold: float = THRESHOLD
    min_area: float = MIN_AREA

    def __post_init__(self) -> None:
        require_range(named("threshold"), self.threshold, 0, 1)
        require_range(named("min_area"), self.min_area, 0, 1, "of the picture")

    def alarms(self, found: Annotation) -> list[Instance]:
        return [fire for fire in self._large(found) if self.raised(fire.score)]

    def raised(self, level: float) -> bool:
        return level >= self.threshold

    def level(self, found: Annotation) -> float:
        return max((fire.score for fire in self._large(found)), default=SILENT)

    def level_on_fire(self, found: Annotation, truth: Annotation) -> float:
        """As `level`, of the detections that lie on a true fire. The two may differ in size."""
        fires = self._large(found)
        hits = on_fire(fractions(fires, found), fractions(truth.fires, truth))
        return max((f.score for f, hit in zip(fires, hits, strict=True) if hit), default=SILENT)

    def masked(self, found: Annotation) -> Annotation:
        """`found`, whose mask holds the fires that are `CONFIDENT`, with the mask of this rule."""
        kept = [fire for fire in found.fires if self.raised(fire.score)]
        if len(kept) == sum(fire.score >= CONFIDENT for fire in found.fires):
            return found
        return Annotation(found.size, found.fires, Annotation(found.size, kept).mask)

    def _large(self, found: Annotation) -> list[Instance]:
        if not self.min_area:
            return list(found.fires)
        whole = math.prod(found.size)
        return [fire for fire in found.fires if _area(fire) / whole >= self.min_area]


def fractions(fires: Sequence[Instance], picture: Annotation) -> np.ndarray:
    """(N, 4): the fires' boxes as x, y, width, height, in fractions of their picture."""
    return np.asarray(np.reshape([fire.box for fire in fires], (-1, 4)) / np.tile(picture.size, 2))


def on_fire(boxes: np.ndarray, true_boxes: np.ndarray) -> np.ndarray:
    """(N,) bool: which of (N, 4) boxes overlap a true one enough, or lie half inside one."""
    found, true = boxes[:, None], true_boxes[None]
    ends = np.minimum(found[..., :2] + found[..., 2:], true[..., :2] + true[..., 2:])
    shared = np.maximum(ends - np.maximum(found[..., :2], true[..., :2]), 0).prod(axis=2)
    own, other = found[..., 2:].prod(axis=2), true[..., 2:].prod(axis=2)
    needed = np.minimum(_LEAST_IOU * (own + other - shared), _LEAST_INSIDE * own)
    return np.asarray(((shared > 0) & (shared >= needed * (1 - 1e-9))).any(axis=1))


def level_to_beat(fire_free: Sequence[float], rate: float) -> float:
    """The least level such that no more than `rate` of these pictures' levels are above it.

    Pictures of one level are silenced together, so ties never let more alarms through.
    """
    return sorted(fire_free, reverse=True)[math.floor(rate * len(fire_free) + 1e-9)]


def _area(fire: Instance) -> float:
    return fire.box[2] * fire.box[3] if fire.pixels is None else np.count_nonzero(fire.pixels)
