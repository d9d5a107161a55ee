"""A picture that we made, with its labels."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .annotation import FIRE, Annotation, Instance


class Sample(NamedTuple):
    """It is a tuple, so that torch's `DataLoader` can stack samples of one size into a batch.

    `boxes`, `classes` and `masks` list the fires and then the objects, and are not for batches.
    """

    image: np.ndarray  # (H, W, 3) uint8 sRGB
    instances: np.ndarray  # (H, W) uint8: 0, or the number of the fire, from 1 without gaps
    smoke: np.ndarray  # (H, W) bool
    objects: tuple[Instance, ...] = ()  # the scene's own labelled things that can still be seen
    kept: tuple[int, ...] = ()  # the index that each of those had in the scene
    fire_class: Any = FIRE

    @property
    def mask(self) -> np.ndarray:
        """(H, W) bool: the flame."""
        return self.instances > 0

    @property
    def fires(self) -> list[Instance]:
        if self.instances.ndim != 2:
            raise InputError(
                "a batch has no boxes, classes or masks; give the DataLoader `collate_fn=list`, "
                "and read them from each sample."
            )
        return [*Annotation.of_numbers(np.asarray(self.instances)).fires]

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4) float32: x, y, width and height in pixels."""
        boxes = [each.given_box or each.box for each in (*self.fires, *self.objects)]
        return np.array(boxes, np.float32).reshape(-1, 4)

    @property
    def classes(self) -> list[Any]:
        return [self.fire_class] * len(self.fires) + [each.class_name for each in self.objects]

    @property
    def masks(self) -> np.ndarray:
        """(N, H, W) bool. An object that has only a box fills it."""
        shapes = (*self.fires, *self.objects)
        masks = np.zeros((len(shapes), *self.instances.shape), bool)
        for mask, shape in zip(masks, shapes, strict=True):
            shape.paint(mask, True)
        return masks
