"""Plumes, built at low resolution from the smoke of library frames."""

import cv2
import numpy as np

from .recipe import Puff, Sprites

_SHRINK = 2
_MAX_SIDE = 480  # pixels
_RELIEF = 9.0  # how strongly light from above shades the billows


def smoke_layers(puffs: tuple[Puff, ...], sprites: Sprites, size: tuple[int, int]) -> np.ndarray:
    """(h, w, 4) float32 over the whole picture: opacity behind, opacity in front, shade, unused."""
    shrink = max(_SHRINK, max(size) / _MAX_SIDE)
    width, height = (max(2, round(side / shrink)) for side in size) if puffs else (2, 2)
    depth = np.zeros((2, height, width), np.float32)
    relief = np.zeros((height, width), np.float32)
    for puff in puffs:
        if patch := sprites.patch(puff.sprite, (width, height)):
            opacity: np.ndarray = cv2.extractChannel(patch.layers, 3)
            # Smoke thins out towards the fuel, where the frame's opacity is the flame's own.
            rows = np.arange(height, dtype=np.float32)[patch.window[0], None] / height
            opacity *= np.clip((puff.sprite.y - rows) / (0.5 * puff.sprite.height), 0, 1)
            depth[int(puff.in_front)][patch.window] += puff.density * opacity * opacity
            relief[patch.window] += opacity
    slope = cv2.Sobel(cv2.blur(relief, (3, 3)), cv2.CV_32F, 0, 1, scale=_RELIEF * height / 1600)
    behind, in_front = 1 - np.exp(-depth)
    return cv2.merge([behind, in_front, np.clip(1 + slope, 0.45, 1.7), relief])
