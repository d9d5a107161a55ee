"""Backgrounds that need no download: views of the CC0 panoramas that come with Blender."""

import math
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import OpenEXR

from ..colour import LUMA, to_srgb
from ..storage.images import write_image
from .images import read_image

_SIZE, _FIELD_OF_VIEW = (400, 300), math.radians(85)
_VIEWS = 10  # of each panorama


def panorama_views(count: int = _VIEWS) -> dict[str, list[np.ndarray]]:
    """(H, W, 3) uint8 sRGB photographs, by place.

    Without the bpy wheel they are the two photographs that come with scikit-learn.
    """
    blender = find_spec("bpy")
    if blender and blender.origin:
        files = sorted(Path(blender.origin).parent.glob("*/datafiles/studiolights/world/*.exr"))
        return {path.stem: _views(path, count) for path in files}
    from sklearn import datasets

    files = sorted((Path(datasets.__file__).parent / "images").glob("*.jpg"))
    return {path.stem: [read_image(path)] for path in files}


def write_panorama_views(out: Path) -> None:
    """Write photographs to out/train and out/test, which share no place."""
    for number, (name, views) in enumerate(panorama_views().items()):
        for index, view in enumerate(views):
            path = out / ("test" if number % 4 == 1 else "train") / f"{name}-{index}.jpg"
            if not path.exists():
                write_image(path, view)


def _views(path: Path, count: int) -> list[np.ndarray]:
    """Pinhole views all round an equirectangular HDR panorama, each exposed for mid-grey."""
    with OpenEXR.File(str(path)) as file:
        panorama = next(iter(file.channels().values())).pixels[..., :3].astype(np.float32)
    rows, columns, _ = panorama.shape
    width, height = _SIZE
    right, down = np.meshgrid(np.arange(width) - width / 2, np.arange(height) - height * 0.35)
    ahead = width / 2 / math.tan(_FIELD_OF_VIEW / 2)
    row = (np.arctan2(down, np.hypot(right, ahead)) / math.pi + 0.5) * rows
    views = []
    for turn in np.arange(count) / count:
        column = (np.arctan2(right, ahead) / (2 * math.pi) + turn) % 1 * columns
        where = np.dstack([column, row]).astype(np.float32)
        light = cv2.remap(
            panorama, where[..., 0], where[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_WRAP
        )
        light = np.maximum(light, 0) * (0.16 / np.median(light @ LUMA))
        views.append(np.rint(to_srgb(np.tanh(light)) * 255).astype(np.uint8))
    return views
