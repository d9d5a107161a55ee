"""Reading a two-class mask as people save it."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from .images import opened

_MOST_CLASSES = 16  # more levels than this are a soft edge, not classes
_JPEG_RIPPLE = 32  # an all-background JPEG stays below this level


def read_mask(path: Path) -> np.ndarray:
    """(H, W) bool from a 0/1, 0/255, palette, colour, transparent, soft-edged or JPEG mask."""
    with opened(path) as image:
        if image.mode == "P" and not image.has_transparency_data:
            shown = np.asarray(image.convert("RGB")).any(axis=2)
            # Index 0 is the background, unless another index is the black one.
            values = np.asarray(image) if shown.all() else np.asarray(image.convert("RGB"))
        elif image.has_transparency_data:
            rgba = np.asarray(image.convert("RGBA"))
            cut_out = rgba[..., 3].min() < 255 and not rgba[..., :3][rgba[..., 3] > 0].any()
            values = rgba[..., 3] if cut_out else rgba[..., :3] * (rgba[..., 3:] > 127)
        else:
            values = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
        lossy = path.suffix.lower() in (".jpg", ".jpeg")
    level = values.max(axis=2) if values.ndim == 3 else values
    peak = int(level.max())
    if lossy:
        if 0 < peak < _JPEG_RIPPLE:
            raise InputError(f"{path} is a JPEG mask too faint to read; save masks as PNG.")
        return np.asarray(level > peak / 2)
    marked = values[level > 0]
    if len(marked) and (marked != marked[0]).any():
        classes = np.unique(marked, axis=0)
        if len(classes) <= _MOST_CLASSES:
            raise InputError(
                f"{path} holds more than one foreground value ({classes.tolist()}); "
                "save it with flame as the only one."
            )
    return np.asarray(level > peak / 2)
