"""Resizing pictures and masks. A size is (width, height)."""

import cv2
import numpy as np

from .errors import InputError, named, require_range
from .limits import MAX_SAMPLE_SIDE, MIN_SIDE


def require_size(size: tuple[int, int], max_side: int = MAX_SAMPLE_SIDE) -> None:
    if np.shape(size) != (2,):
        raise InputError(f"{named('size')} is {size!r}; give a width and a height, as (640, 480).")
    for name, side in zip(("width", "height"), size, strict=True):
        require_range(f"the {name} in {named('size')}", side, MIN_SIDE, max_side, "pixels")


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`image` at (width, height), with pixel centres aligned and no aliasing."""
    # Halving and then interpolating is several times faster than a general area filter.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return image if image.shape[1::-1] == size else cv2.resize(image, size)


def resized_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An (H, W) bool mask at (width, height): true where it covers half of a pixel."""
    return resized(mask.view(np.uint8) * np.uint8(255), size) > 127


def resized_numbers(numbers: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W) uint8 instance numbers at (width, height), with `resized_mask`'s outline."""
    if numbers.shape[::-1] == size:
        return numbers
    result = np.zeros(size[::-1], np.uint8)
    for number in range(1, int(numbers.max()) + 1):
        result[resized_mask(numbers == number, size)] = number
    return result


def size_of(picture: np.ndarray) -> tuple[int, int]:
    """Its width and height."""
    return picture.shape[1], picture.shape[0]


def scaled_to(image: np.ndarray, longest: float) -> tuple[int, int]:
    """The (width, height) of `image` with its longer side made `longest`."""
    height, width = image.shape[:2]
    scale = longest / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))
