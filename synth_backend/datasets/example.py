"""One labelled image, whatever the format of its label."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from ..errors import InputError
from ..resizing import size_of
from .annotation import Annotation, Instance, Size
from .class_list import ClassList
from .images import read_image
from .splits import TEST, TRAIN, VALIDATION

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


class NoFireClassError(InputError):
    """A dataset's classes have names, and none of them is fire."""


class Label(Protocol):
    def read(self, size: Size) -> Annotation:
        """The label of an image of this size, at the label's own resolution."""

    def digest(self) -> str:
        """Changes when the label does."""


@dataclass(frozen=True)
class Example:
    """An image and its labels. `label` is flame's, and without one the image holds no fire."""

    image: Path
    label: Label | None = None
    split: str | None = None  # the dataset's own, if it has splits
    sources: tuple[str, ...] = ()  # ids of the background and flames that it was made from
    classes: ClassList = field(default_factory=ClassList)  # that are labelled in it
    others: tuple[Label, ...] = ()  # of the classes that are not flame

    def annotation(self, size: Size) -> Annotation:
        """Every class's instances at the resolution of `label`, given the upright image's size."""
        found = _fitting(self.label, size) if self.label else Annotation(size, [])

        def others() -> list[Instance]:
            parts = (_fitting(label, size).at_size(found.size) for label in self.others)
            return [each for part in parts for each in part.others]

        return found.with_others(self.classes.names, others)

    def others_digest(self) -> str:
        return "".join(label.digest() for label in self.others)

    def read(self) -> tuple[np.ndarray, Annotation]:
        """The (H, W, 3) uint8 sRGB image, and its label."""
        image = read_image(self.image)
        return image, self.annotation(size_of(image))

    def outlined(self) -> tuple[np.ndarray, Annotation]:
        """As `read`, for uses that a box cannot serve."""
        image, found = self.read()
        if found.only_boxes:
            raise InputError(f"{self.label} has only boxes; this needs masks or polygons.")
        return image, found


def _fitting(label: Label, size: Size) -> Annotation:
    found = label.read(size)
    if abs(size[0] / size[1] * found.size[1] / found.size[0] - 1) > 0.02:
        raise InputError(
            f"{label} is {found.size[0]}x{found.size[1]} but its image, upright, is "
            f"{size[0]}x{size[1]}; give the label the image's shape."
        )
    return found


def named_split(*names: str) -> str | None:
    """The split that one of these file or folder names stands for, such as `val2017`."""
    words = (word for name in names for word in re.findall("[a-z]+", name.casefold()))
    return next((SPLIT_NAMES[w] for w in words if w in SPLIT_NAMES), None)
