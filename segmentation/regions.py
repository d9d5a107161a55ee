"""From logits to fires: a region counts as flame only if some part of it passes a threshold.

That logit threshold is set on the run's own validation split, never on the data that it is scored
on. It is where a score is one half; the threshold of an `AlarmRule` is on scores.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from synth_backend.datasets.annotation import Size

from .rule import CONFIDENT, level_to_beat

FEWEST_PICTURES = 50  # of each kind, for a threshold to mean anything
_ALARM_RATE = 0.02  # of fire-free validation pictures
_MISS_RATE = 0.1  # of validation fires: the most that may be lost for that
_TEMPERATURE = 2.0  # of the sigmoid from a peak logit to a score
_STEEPEST = 30.0  # its argument's limit, which keeps a score off 0 and 1


def confident_regions(logits: np.ndarray, logit_threshold: float) -> np.ndarray:
    """(H, W) bool: the connected regions of positive `logits` that peak above the threshold."""
    count, regions = cv2.connectedComponents((logits > 0).view(np.uint8))
    kept = np.zeros(count, bool)
    kept[regions[logits > logit_threshold]] = True
    kept[0] = False
    return np.asarray(kept[regions])


def region_peaks(logits: np.ndarray, regions: np.ndarray, size: Size) -> np.ndarray:
    """Float32 at (width, height): for each pixel, the peak logit of the nearest of bool `regions`.

    Resizing the logits themselves would blunt a sharp peak, and so its score.
    """
    _, nearest = cv2.distanceTransformWithLabels(
        (~regions).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_CCOMP
    )
    peaks = np.zeros(nearest.max() + 1, np.float32)
    np.maximum.at(peaks, nearest[regions], logits[regions])
    return cv2.resize(peaks[nearest], size, interpolation=cv2.INTER_NEAREST_EXACT)


def score_of(peak: float, logit_threshold: float) -> float:
    """The score of a peak logit. It reaches `CONFIDENT` exactly when its region is in the mask."""
    excess = min(max((float(peak) - logit_threshold) / _TEMPERATURE, -_STEEPEST), _STEEPEST)
    score = 1 / (1 + math.exp(-excess))
    return score if excess > 0 else min(score, math.nextafter(CONFIDENT, 0))


def calibrated(fire_free: Sequence[float], fires: Sequence[float]) -> float:
    """The logit threshold, from the levels that one of 0 gives fire-free pictures and fires."""
    if min(len(fire_free), len(fires)) < FEWEST_PICTURES:
        return 0.0
    silent = _peak_of(level_to_beat(fire_free, _ALARM_RATE))
    weakest_kept = _peak_of(sorted(fires)[math.floor(_MISS_RATE * len(fires))])
    return float(min(silent, np.nextafter(weakest_kept, np.float32(0))))


def _peak_of(level: float) -> np.float32:
    return np.float32(_TEMPERATURE * math.log(level / (1 - level)) if level > CONFIDENT else 0)
