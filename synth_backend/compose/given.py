"""Checking the picture and the labels that a caller hands over as arrays."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.annotation import Instance
from ..errors import InputError, named
from ..limits import MAX_PIXELS, MIN_SIDE

_UNNAMED = "object"


def given_image(image: Any) -> np.ndarray:
    """An (H, W, 3) uint8 array of any strides, or a Pillow image, in C order."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(
            f"{named('image')} is {image.dtype} of shape {image.shape}; give (H, W, 3) uint8 RGB, "
            "before any normalising."
        )
    height, width, _ = image.shape
    if min(height, width) < MIN_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"{named('image')} is {width}x{height}; it needs {MIN_SIDE} pixels a side, and at most "
            f"{MAX_PIXELS:,} in all."
        )
    return np.ascontiguousarray(image)


def given_objects(
    image: np.ndarray, boxes: Any, masks: Any, classes: Sequence[Any] | None
) -> tuple[Instance, ...]:
    """From (N, 4) x, y, width and height, (N, H, W) masks and N classes, of which any may be None.

    A box stays as it is given, even if its mask reaches past it.
    """
    shapes = [] if masks is None else [_of_mask(mask, image.shape[:2]) for mask in masks]
    if boxes is not None:
        rows = _checked_boxes(boxes)
        if masks is not None:
            _require_count("masks", len(shapes), len(rows))
        shapes = shapes or [Instance(row) for row in rows]
        shapes = [replace(each, given_box=row) for each, row in zip(shapes, rows, strict=True)]
    names = [_UNNAMED] * len(shapes) if classes is None else classes
    names = names.tolist() if hasattr(names, "tolist") else names  # an array or a tensor
    if isinstance(names, str) or not isinstance(names, Sized):
        raise InputError(f"{named('classes')} is {names!r}; give a list, with one for each object.")
    _require_count("classes", len(names), len(shapes))
    return tuple(replace(each, class_name=name) for each, name in zip(shapes, names, strict=True))


def _of_mask(mask: Any, shape: tuple[int, ...]) -> Instance:
    pixels = np.asarray(mask)
    pixels = pixels >= 0.5 if pixels.dtype.kind == "f" else pixels != 0
    if pixels.shape != shape:
        raise InputError(
            f"one of {named('masks')} has the shape {pixels.shape}; give (N, H, W) masks, one for "
            f"each object, with the image's {shape}."
        )
    return Instance.of(pixels)


def _checked_boxes(boxes: Any) -> list[tuple[float, float, float, float]]:
    problem = f"{named('boxes')} must be (N, 4): x, y, width and height, in pixels."
    try:
        rows = np.asarray(boxes).astype(float) if len(boxes) else np.empty((0, 4))
    except (TypeError, ValueError):
        raise InputError(problem) from None
    if rows.shape[1:] != (4,) or not np.isfinite(rows).all() or (rows[:, 2:] < 0).any():
        raise InputError(problem)
    if len(rows) and 0 < rows.max() <= 1 and (rows % 1).any():
        raise InputError(f"{named('boxes')} are fractions; multiply them by the image's size.")
    return [*map(tuple, rows.tolist())]


def _require_count(name: str, count: int, objects: int) -> None:
    if count != objects:
        raise InputError(f"{named(name)} has {count} entries, for {objects} objects.")
