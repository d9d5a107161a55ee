"""The local region: the square around a flame in which its light is generated."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..datasets.annotation import Size
from ..resizing import resized, size_of

LOCAL_SCALE = 3.0  # the region's side over the flame's longer side
_DROP = 0.2  # of the flame's height: the centre lies low, where the ground is lit
_MARGIN = 0.25  # of its side
_SMALLEST = 12.0  # pixels


@dataclass(frozen=True)
class Region:
    """In pixels. It may reach past the picture, so that the flame is always in its middle."""

    left: float
    top: float
    side: float

    @classmethod
    def around(cls, box: tuple[float, ...], scale: float = LOCAL_SCALE) -> "Region":
        """For a flame's x, y, width and height."""
        x, y, width, height = box
        side = max(scale * max(width, height), _SMALLEST)
        drop = _DROP * height * min(scale - 1, 1)
        return cls(x + (width - side) / 2, y + (height - side) / 2 + drop, side)

    def with_margin(self) -> "Region":
        """What a local generator sees: the region, and room around it in which its light fades."""
        margin = _MARGIN * self.side
        return Region(self.left - margin, self.top - margin, self.side + 2 * margin)

    def window(self, size: Size) -> tuple[slice, slice]:
        """Its rows and columns inside a picture of (width, height)."""
        rows, columns = (
            slice(*np.clip([np.floor(start), np.ceil(start + self.side)], 0, most).astype(int))
            for start, most in ((self.top, size[1]), (self.left, size[0]))
        )
        return rows, columns

    def to_crop(self, size: Size, grid: Size, side: int) -> np.ndarray:
        """(2, 3) map from pixels of the picture, of `size` but stored at `grid`, to a crop's."""
        scale = np.divide(size, grid) * side / self.side
        shift = 0.5 * scale - np.array([self.left, self.top]) * side / self.side - 0.5
        return np.column_stack([np.diag(scale), shift])

    def crop(self, picture: np.ndarray, side: int) -> np.ndarray:
        """Local region selection (FGL-GAN's Eq. 1): the region of a uint8 picture, at `side`.

        Past the border a picture has its mean colour, and a mask is empty.
        """
        rows, columns = self.window(size_of(picture))
        part, shrink = picture[rows, columns], min(1, 1.4 * side / self.side)
        size = size_of(part)
        grid = (max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink)))
        within = Region(self.left - columns.start, self.top - rows.start, self.side)
        matrix = within.to_crop(size, grid, side)
        part = resized(part, grid)
        beyond = cv2.mean(part) if part.ndim == 3 else (0,)
        return cv2.warpAffine(part, matrix, (side, side), borderValue=beyond)
