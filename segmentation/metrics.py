"""Scores as functions of pixel counts. A ratio with nothing to count (0/0) is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ALARM_SHARE = 0.001  # of a fire-free image's pixels
CONFIDENT = 0.5  # the score from which a detection raises an alarm
SIZES = {"tiny": 0.001, "small": 0.01, "medium": 0.1, "large": 1.0}  # most of the image's area


@dataclass(frozen=True)
class Counts:
    """The pixels of one image: true and false, positive and negative."""

    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, predicted: np.ndarray, truth: np.ndarray) -> "Counts":
        """From two bool masks of one shape."""
        tp, said, real = (int(np.count_nonzero(m)) for m in (predicted & truth, predicted, truth))
        return cls(tp, said - tp, real - tp, truth.size - said - real + tp)

    @property
    def pixels(self) -> int:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def fire(self) -> int:
        return self.tp + self.fn

    @property
    def iou(self) -> float:
        """Of an image that holds fire."""
        return self.tp / (self.fire + self.fp)

    @property
    def alarm(self) -> bool:
        return self.fp > ALARM_SHARE * self.pixels


def scores(images: Sequence[Counts], masks: bool = True) -> dict[str, Any]:
    """IoU is the mean over images with fire; the pooled scores are over the same images' pixels.

    Unless the counts came from `masks`, and not from boxes, only alarms are scored.
    """
    burning = [image for image in images if image.fire and masks]
    quiet = [image for image in images if not image.fire]
    tp, fp, fn, tn = (sum(getattr(i, name) for i in burning) for name in ("tp", "fp", "fn", "tn"))
    recall, specificity = _ratio(tp, tp + fn), _ratio(tn, tn + fp)
    by_size: dict[str, list[float]] = {name: [] for name in SIZES}
    for image in burning:
        size = next(name for name, most in SIZES.items() if image.fire <= most * image.pixels)
        by_size[size].append(image.tp / image.fire)
    return {
        "images": len(images),
        "images_with_fire": len(images) - len(quiet),
        "iou": mean([image.iou for image in burning]),
        "pooled_iou": _ratio(tp, tp + fp + fn),
        "dice": _ratio(2 * tp, 2 * tp + fp + fn),
        "precision": _ratio(tp, tp + fp),
        "recall": recall,
        "pixel_accuracy": _ratio(tp + tn, tp + fp + fn + tn),
        "class_mean_accuracy": mean(
            [value for value in (recall, specificity) if value is not None]
        ),
        "recall_by_size": {name: mean(values) for name, values in by_size.items()},
        "false_alarms": mean([image.alarm for image in quiet]),
    }


def mean(values: Sequence[float]) -> float | None:
    return _ratio(sum(values), len(values))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
