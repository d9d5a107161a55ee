"""A flame's HDR layers: their OpenEXR files, their mask, and their look on a solid background.

Layers are (H, W, 4) float32: linear RGB emission, then opacity, which is 1 - transmittance.
"""

import io
from pathlib import Path

import numpy as np
import OpenEXR

from ..colour import ENCODING, table_entry
from ..errors import InputError
from ..kernels import f32, kernel
from ..storage.files import write_bytes

# Emission, in its brightest channel and with white at 1, is flame from this share of the fire's
# typical light: the eye judges a flame's edge against its body. The limits hold at any exposure.
VISIBLE, _VISIBLE_LIMITS = 0.05, (0.02, 0.15)
SMOKY = 0.3  # opacity from which a pixel that is not flame is smoke
BACKGROUNDS = {"black": 0.0, "white": 1.0}

Box = tuple[int, int, int, int]  # left, top, right, bottom; the last two are exclusive


def visible_from(typical: float) -> float:
    """The threshold for a fire whose typical light, at the picture's exposure, is `typical`."""
    return min(max(VISIBLE * typical, _VISIBLE_LIMITS[0]), _VISIBLE_LIMITS[1])


def brightest(layers: np.ndarray) -> np.ndarray:
    """(H, W) emission in each pixel's brightest channel."""
    peak: np.ndarray = np.maximum(np.maximum(layers[..., 0], layers[..., 1]), layers[..., 2])
    return peak


def fire_mask(layers: np.ndarray) -> np.ndarray:
    """(H, W) bool: where the emission is visible."""
    return brightest(layers) > VISIBLE


def bounding_box(mask: np.ndarray) -> Box | None:
    """The box around the true pixels of an (H, W) mask."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return None
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def on_solid(layers: np.ndarray, background: str) -> np.ndarray:
    """(H, W, 3) uint8 sRGB picture of the layers on black or white."""
    return _on_solid(layers, BACKGROUNDS[background], ENCODING)


@kernel
def _on_solid(layers: np.ndarray, background: float, table: np.ndarray) -> np.ndarray:
    height, width, _ = layers.shape
    picture = np.empty((height, width, 3), np.uint8)
    for y in range(height):
        for x in range(width):
            peak = max(layers[y, x, 0], layers[y, x, 1], layers[y, x, 2])
            # Light added to white cannot be seen, so the flame also covers what is behind it.
            behind = f32(background) * (f32(1) - layers[y, x, 3]) * max(f32(1) - peak, f32(0))
            for c in range(3):
                picture[y, x, c] = table[table_entry(layers[y, x, c] + behind)]
    return picture


def write_layers(path: Path, layers: np.ndarray) -> bytes:
    """Save as half-float premultiplied RGBA, cropped to what is drawn; returns the file's bytes."""
    height, width, _ = layers.shape
    left, top, right, bottom = bounding_box((layers[..., 3] > 0) | fire_mask(layers)) or (
        0,
        0,
        1,
        1,
    )
    header = {
        "compression": OpenEXR.ZIP_COMPRESSION,
        "type": OpenEXR.scanlineimage,
        "displayWindow": ((0, 0), (width - 1, height - 1)),
        "dataWindow": ((left, top), (right - 1, bottom - 1)),
    }
    stream = io.BytesIO()
    OpenEXR.File(header, {"RGBA": layers[top:bottom, left:right].astype(np.float16)}).write(stream)
    write_bytes(path, stream.getvalue())
    return stream.getvalue()


def read_layers(path: Path) -> tuple[np.ndarray, tuple[int, int]]:
    """The stored (h, w, 4) crop, and the x and y of its corner in the frame."""
    stream = io.BytesIO(path.read_bytes())
    try:
        with OpenEXR.File(stream) as file:
            left, top = file.header()["dataWindow"][0]
            return file.channels()["RGBA"].pixels, (int(left), int(top))
    except (RuntimeError, KeyError, ValueError, IndexError):
        raise InputError(f"{path} is damaged; delete its clip folder and make it again.") from None


def whole_layers(path: Path, size: tuple[int, int]) -> np.ndarray:
    """The layers of a whole frame of (width, height)."""
    crop, (left, top) = read_layers(path)
    layers = np.zeros((*size[::-1], 4), np.float32)
    layers[top : top + crop.shape[0], left : left + crop.shape[1]] = crop
    return layers
