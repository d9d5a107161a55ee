"""From logits to a mask: a region counts as flame only if the network is sure of some part of it.

How sure is set on the run's own validation split, never on the data that it is scored on.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from .metrics import ALARM_SHARE

_ALARM_RATE = 0.02  # of fire-free validation pictures
_MISS_RATE = 0.1  # of validation fires: the most that may be lost for that
FEWEST_PICTURES = 50  # of each kind, for a threshold to mean anything


def confident_regions(logits: np.ndarray, sure: float) -> np.ndarray:
    """(H, W) bool: the connected regions of positive `logits` whose peak is above `sure`."""
    count, regions = _regions(logits)
    kept = np.zeros(count, bool)
    kept[regions[logits > sure]] = True
    kept[0] = False
    return np.asarray(kept[regions])


def calibrated(quiet: Iterable[np.ndarray], fire_peaks: list[float]) -> float:
    """The threshold, from the logits of fire-free pictures and the peak logit in each fire."""
    levels = [_alarm_level(logits) for logits in quiet]
    if min(len(levels), len(fire_peaks)) < FEWEST_PICTURES:
        return 0.0
    silent, affordable = np.quantile(levels, 1 - _ALARM_RATE), np.quantile(fire_peaks, _MISS_RATE)
    return max(0.0, float(min(silent, affordable)))


def _regions(logits: np.ndarray) -> tuple[int, np.ndarray]:
    return cv2.connectedComponents((logits > 0).view(np.uint8))


def _alarm_level(logits: np.ndarray) -> float:
    """The least threshold at which a fire-free picture raises no alarm."""
    count, regions = _regions(logits)
    peaks, inside = np.zeros(count), regions > 0
    np.maximum.at(peaks, regions[inside], logits[inside])
    order = np.argsort(-peaks)
    too_much = (
        np.cumsum(np.bincount(regions[inside], minlength=count)[order]) > ALARM_SHARE * logits.size
    )
    return float(peaks[order][too_much][0]) if too_much.any() else 0.0
