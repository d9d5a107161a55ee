"""Scores as functions of counts. A ratio with nothing to count (0/0) is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .rule import AlarmRule, level_to_beat

FALSE_ALARM_PERCENTS = (1, 5, 10)  # at which fires found are also given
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


def scores(images: Sequence[Counts], masks: bool = True) -> dict[str, Any]:
    """IoU is the mean over images with fire; the pooled scores are over the same images' pixels.

    Unless the counts came from `masks`, and not from boxes, the images are only counted.
    """
    burning = [image for image in images if image.fire and masks]
    tp, fp, fn, tn = (sum(getattr(i, name) for i in burning) for name in ("tp", "fp", "fn", "tn"))
    recall, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
    by_size: dict[str, list[float]] = {name: [] for name in SIZES}
    for image in burning:
        size = next(name for name, most in SIZES.items() if image.fire <= most * image.pixels)
        by_size[size].append(image.tp / image.fire)
    return {
        "images": len(images),
        "images_with_fire": sum(image.fire > 0 for image in images),
        "iou": mean([image.iou for image in burning]),
        "pooled_iou": ratio(tp, tp + fp + fn),
        "dice": ratio(2 * tp, 2 * tp + fp + fn),
        "precision": ratio(tp, tp + fp),
        "recall": recall,
        "pixel_accuracy": ratio(tp + tn, tp + fp + fn + tn),
        "class_mean_accuracy": mean(
            [value for value in (recall, specificity) if value is not None]
        ),
        "recall_by_size": {name: mean(values) for name, values in by_size.items()},
    }


def raised_share(levels: Sequence[float], rule: AlarmRule) -> float | None:
    """The share of pictures with these levels that alarm."""
    return mean([rule.raised(level) for level in levels])


def found_scores(
    fires: Sequence[float], fire_free: Sequence[float], rule: AlarmRule
) -> dict[str, float | None]:
    """The share of `fires` found: by the rule, and at each rate of false alarms on `fire_free`.

    Both are pictures' levels. A rate that allows less than one false alarm has no score.
    """
    found = {"found": raised_share(fires, rule)}
    for percent in FALSE_ALARM_PERCENTS:
        share = None
        if len(fire_free) * percent >= 100:
            bar = level_to_beat(fire_free, percent / 100)
            share = mean([level > bar for level in fires])
        found[f"found_at_{percent}_percent"] = share
    return found


def mean(values: Sequence[float]) -> float | None:
    return ratio(sum(values), len(values))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
