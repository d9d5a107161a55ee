"""Overlays and contact sheets, for people to look at. Pictures are (H, W, 3) uint8 sRGB."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..resizing import resized, resized_mask

LABEL, PREDICTION = (0, 255, 0), (0, 200, 255)  # green and cyan: neither is a colour of fire


def outlined(image: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
    """A copy of `image` with the outline of a bool mask of any resolution."""
    height, width, _ = image.shape
    shape = resized_mask(mask, (width, height)).view(np.uint8)
    contours, _ = cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(image.copy(), contours, -1, colour, max(1, max(width, height) // 400))


def heated(image: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A copy of `image`, tinted from blue to red by (h, w) weights of any resolution and scale."""
    share = cv2.resize(chances.astype(np.float32), image.shape[1::-1]) / max(chances.max(), 1e-30)
    colours = cv2.applyColorMap((255 * share).astype(np.uint8), cv2.COLORMAP_TURBO)[
        ..., ::-1
    ].copy()
    cover = (0.6 * np.minimum(4 * share, 1)).astype(np.float32)
    return cv2.blendLinear(colours, np.ascontiguousarray(image), cover, 1 - cover)


def fitted(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`image` scaled to fit inside (width, height)."""
    height, width = image.shape[:2]
    scale = min(size[0] / width, size[1] / height)
    return resized(image, (max(1, int(width * scale)), max(1, int(height * scale))))


def contact_sheet(tiles: Sequence[np.ndarray], columns: int) -> np.ndarray:
    """Tiles in rows, each centred in a cell as large as the largest."""
    height, width = (max(tile.shape[axis] for tile in tiles) + 2 for axis in (0, 1))
    columns = min(columns, len(tiles))
    sheet = np.full((-(-len(tiles) // columns) * height, columns * width, 3), 24, np.uint8)
    for number, tile in enumerate(tiles):
        top = number // columns * height + (height - tile.shape[0]) // 2
        left = number % columns * width + (width - tile.shape[1]) // 2
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
