"""The fires and other things in one picture, as a label or a prediction gives them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..resizing import resized_mask, size_of

Size = tuple[int, int]  # width, height
FIRE, SMOKE = "fire", "smoke"

_NEAR = 0.25  # parts are one fire if their gap is under this share of the larger one's extent
_SPECK = 0.01, 16  # a lone group is a speck if under this share of the largest, and these pixels
_MOST_PARTS = 1024  # the smaller ones beyond this many are specks


@dataclass(frozen=True)
class Instance:
    """One fire, or one labelled thing of another class."""

    box: tuple[float, float, float, float]  # x, y, width, height in pixels
    pixels: np.ndarray | None = None  # (height, width) bool over the box, unless it is only a box
    score: float = 1.0
    ignored: bool = False  # COCO's crowd or VOC's difficult: there, but no object for mAP to count
    class_name: str = FIRE
    given_box: tuple[float, float, float, float] | None = None  # a caller's own, beside its mask

    @classmethod
    def of(cls, mask: np.ndarray, score: float = 1.0, corner: Size = (0, 0)) -> "Instance":
        """From a bool mask that is not empty, and whose top left pixel is at `corner`."""
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
        box = (x + corner[0], y + corner[1], width, height)
        return cls(box, mask[y : y + height, x : x + width].copy(), score)

    @classmethod
    def around(cls, corners: np.ndarray) -> "Instance":
        """The upright box around (N, 2) points."""
        (x, y), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return cls((x, y, right - x, bottom - y))

    def at_size(self, old: Size, new: Size) -> "Instance | None":
        """The same in a resized picture, unless none of its pixels is left."""
        if old == new:
            return self
        if self.pixels is None:
            return replace(self, box=tuple((np.tile(np.divide(new, old), 2) * self.box).tolist()))
        canvas = np.zeros(old[::-1], bool)
        self.paint(canvas, True)
        shape = Instance.of(resized_mask(canvas, new))
        return replace(self, box=shape.box, pixels=shape.pixels) if shape.box[2] else None

    def turned(self, degrees: float) -> "Instance":
        """The upright box around this one, once it is turned about its centre."""
        x, y, width, height = self.box
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        wide, high = round(width * cos + height * sin, 6), round(width * sin + height * cos, 6)
        return replace(self, box=(x + (width - wide) / 2, y + (height - high) / 2, wide, high))

    @property
    def window(self) -> tuple[slice, slice]:
        x, y, width, height = self.box
        rows = slice(max(int(y), 0), max(int(np.ceil(y + height)), 0))
        return rows, slice(max(int(x), 0), max(int(np.ceil(x + width)), 0))

    def paint(self, canvas: np.ndarray, value: int) -> None:
        """Set its pixels, or else its whole box."""
        canvas[self.window][... if self.pixels is None else self.pixels] = value


class Annotation:
    """A flame mask, a list of instances, or both. Whichever is missing is made from the other.

    `classes` are those that were labelled. Any other is unknown in the picture, and not absent.
    `others` gives further instances that are not flame, and is called only if they are needed.
    """

    def __init__(
        self,
        size: Size,
        instances: Sequence[Instance] | None = None,
        mask: np.ndarray | None = None,
        classes: Sequence[str] = (FIRE,),
        others: Callable[[], Sequence[Instance]] = tuple,
    ) -> None:
        self.size, self.classes = size, classes
        self._given, self._mask, self._others = instances, mask, others

    @classmethod
    def of_mask(cls, mask: np.ndarray) -> "Annotation":
        return cls(size_of(mask), mask=mask)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> "Annotation":
        """From (H, W) instance numbers, with 0 for no fire."""
        masks = (numbers == number for number in range(1, int(numbers.max()) + 1))
        fires = [Instance.of(mask) for mask in masks if mask.any()]
        return cls(size_of(numbers), fires, numbers > 0)

    def with_others(
        self, classes: Sequence[str], others: Callable[[], Sequence[Instance]]
    ) -> "Annotation":
        """The same, as part of a label that has these classes."""
        return Annotation(self.size, self._given, self._mask, classes, others)

    @property
    def only_boxes(self) -> bool:
        """Whether a fire has no outline."""
        return self._given is not None and any(fire.pixels is None for fire in self.fires)

    @cached_property
    def fires(self) -> Sequence[Instance]:
        if self._given is None:
            return grouped(self.mask)
        return [each for each in self._given if each.class_name == FIRE]

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool: the flame. A fire that is only a box fills it."""
        return self.numbers() > 0 if self._mask is None else self._mask

    @cached_property
    def others(self) -> Sequence[Instance]:
        """The instances that are not flame."""
        return [*(each for each in self._given or () if each.class_name != FIRE), *self._others()]

    @property
    def instances(self) -> list[Instance]:
        """Those of every class, the fires first."""
        return [*self.fires, *self.others]

    def instances_of(self, class_name: str) -> Sequence[Instance] | None:
        """None if the class was not labelled."""
        if class_name not in self.classes:
            return None
        if class_name == FIRE:
            return self.fires
        return [each for each in self.others if each.class_name == class_name]

    def mask_of(self, class_name: str) -> np.ndarray | None:
        """(H, W) bool, or None if the class was not labelled. A box is filled."""
        if class_name not in self.classes:
            return None
        if class_name == FIRE:
            return self.mask
        mask = np.zeros(self.size[::-1], bool)
        for each in self.instances_of(class_name) or ():
            each.paint(mask, True)
        return mask

    def at_size(self, size: Size) -> "Annotation":
        """The same at another resolution."""
        if size == self.size:
            return self

        def scaled(instances: Sequence[Instance]) -> list[Instance]:
            return [*filter(None, (each.at_size(self.size, size) for each in instances))]

        mask = None if self._mask is None else resized_mask(self._mask, size)
        fires = None if self._given is None else scaled(self.fires)
        return Annotation(size, fires, mask, self.classes, lambda: scaled(self.others))

    def whole(self) -> "Annotation":
        """With each stray speck of the mask given to the nearest fire, so that no pixel is lost."""
        if self._mask is None or self.only_boxes or not self.fires:
            return self
        numbers = self.numbers()
        stray = self.mask & (numbers == 0)
        if not stray.any():
            return self
        _, nearest = cv2.distanceTransformWithLabels(
            (numbers == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        numbers[stray] = numbers[numbers > 0][nearest[stray] - 1]
        return Annotation.of_numbers(numbers).with_others(self.classes, lambda: self.others)

    def numbers(self) -> np.ndarray:
        """(H, W) uint8: 0, or the fire's number from 1. Fires past the 254th share the last."""
        numbers = np.zeros(self.size[::-1], np.uint8)
        for number, fire in enumerate(self.fires, start=1):
            fire.paint(numbers, min(number, 254))
        return numbers


def grouped(mask: np.ndarray) -> list[Instance]:
    """The fires in an (H, W) bool mask, largest first: nearby parts are one, and specks none."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    areas, fires = stats[:, cv2.CC_STAT_AREA], []
    free = np.zeros(len(stats), bool)
    order = 1 + np.argsort(-areas[1:], kind="stable")[:_MOST_PARTS]
    free[order] = True
    for leader in order:
        if not free[leader]:
            continue
        # Reach is measured from the largest part alone, so a row of sparks cannot chain two fires.
        x, y, width, height, _ = stats[leader]
        reach = int(_NEAR * max(width, height)) + 2
        window = np.s_[
            max(y - reach, 0) : y + height + reach, max(x - reach, 0) : x + width + reach
        ]
        away = cv2.distanceTransform((parts[window] != leader).view(np.uint8), cv2.DIST_L2, 3)
        members = np.unique(parts[window][(away <= reach) & free[parts[window]]])
        free[members] = False
        if areas[members].sum() < min(_SPECK[0] * areas[order[0]], _SPECK[1]):
            continue
        left, top = stats[members, :2].min(axis=0).tolist()
        right, bottom = (stats[members, :2] + stats[members, 2:4]).max(axis=0).tolist()
        fires.append(Instance.of(np.isin(parts[top:bottom, left:right], members), 1, (left, top)))
    return fires


def instances_in(mask: np.ndarray, class_name: str) -> list[Instance]:
    """The instances in one class's (H, W) bool mask. Between them they have all its pixels."""
    parts = Annotation.of_mask(mask).whole().fires
    return [replace(part, class_name=class_name) for part in parts]
