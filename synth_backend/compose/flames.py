"""Stacking flames into one layer, and deciding the labels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..flames.layers import SMOKY, visible_from
from ..kernels import f32, kernel
from .recipe import Blaze, Patch
from .upsampling import fill_row, planes, widened


@dataclass
class FlameStack:
    """All flames of a picture, as the camera would see them with no other light."""

    layers: np.ndarray  # (H, W, 4) float32: linear emission and opacity
    strongest: np.ndarray  # (H, W) float32: the brightest fire's light over its threshold
    owner: np.ndarray  # (H, W) uint8: that fire's number
    rows: slice = field(default_factory=lambda: slice(0, 0))  # that any flame reaches

    def add(self, patch: Patch, blaze: Blaze, number: int, hidden: np.ndarray) -> None:
        """Put a flame in front. `hidden` is (H, W) uint8, 255 where something covers it."""
        gain = np.array(blaze.gain, np.float32) / np.float32(patch.level)
        corner = (patch.window[1].start, patch.window[0].start)
        threshold = visible_from(blaze.gain[0])
        look = (blaze.opacity, blaze.contrast, blaze.reddening, patch.level)
        own = (self.layers, self.strongest, self.owner)
        _add(*own, patch.layers, *corner, hidden, gain, *look, threshold, number)
        rows, before = patch.window[0], self.rows if self.rows.stop else patch.window[0]
        self.rows = slice(min(rows.start, before.start), max(rows.stop, before.stop))

    def labels(self, smoke: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(H, W) uint8 instances numbered from 1 without gaps, and the (H, W) bool smoke mask."""
        return _labels(self.layers, self.strongest, self.owner, smoke)

    def transmittance(self, smoke: np.ndarray) -> np.ndarray:
        """(H, W) float32: the share of the background that shows through flames and smoke."""
        clear = cv2.resize((1 - smoke[..., 0]) * (1 - smoke[..., 1]), self.owner.shape[::-1])
        return np.asarray(clear * (1 - self.layers[..., 3]))


def mottle(patch: Patch, photograph: np.ndarray, strength: float) -> None:
    """Vary the patch's light with the fine texture of another part of the photograph, in place.

    A network otherwise learns that flame is whatever lacks the grain of a real picture.
    """
    grey = cv2.cvtColor(
        np.ascontiguousarray(photograph[::-1, ::-1][patch.window]), cv2.COLOR_RGB2GRAY
    )
    reach = max(3, len(grey) // 6) | 1
    detail: np.ndarray = cv2.subtract(grey, cv2.blur(grey, (reach, reach)), dtype=cv2.CV_32F)
    detail *= strength / (cv2.meanStdDev(detail)[1].item() + 6)
    gain = cv2.exp(np.clip(detail, -1.2, 1.2))
    _brighten(patch.layers, gain)


@kernel
def _brighten(layers: np.ndarray, gain: np.ndarray) -> None:
    for y in range(gain.shape[0]):
        for x in range(gain.shape[1]):
            for c in range(3):
                layers[y, x, c] *= gain[y, x]


@kernel
def _add(
    layers: np.ndarray,
    strongest: np.ndarray,
    owner: np.ndarray,
    patch: np.ndarray,
    left: int,
    top: int,
    hidden: np.ndarray,
    gain: np.ndarray,
    thickness: float,
    contrast: float,
    reddening: float,
    level: float,
    threshold: float,
    number: int,
) -> None:
    one, per_threshold = f32(1), f32(1 / threshold)
    for j in range(patch.shape[0]):
        for i in range(patch.shape[1]):
            opacity = patch[j, i, 3]
            if opacity + patch[j, i, 0] + patch[j, i, 2] <= 0:
                continue
            y, x = top + j, left + i
            seen = one - f32(hidden[y, x]) * f32(1 / 255)
            # Only the glowing body thickens: a thicker fringe would draw a dark outline.
            body = max(patch[j, i, 0], patch[j, i, 2], f32(0))
            k = one + f32(thickness - 1) * min(body / f32(level), one)
            clear = one - seen * k * opacity / (one + (k - one) * opacity)
            # Dim parts are cooler, so they lose green, and blue twice over.
            cooling = one + f32(2 * reddening) * (body - f32(level)) / (body + f32(level))
            peak, tint = f32(0), (body / f32(level) + f32(0.03)) ** f32(contrast - 1)
            for c in range(3):
                light, tint = patch[j, i, c] * gain[c] * tint, tint * cooling
                layers[y, x, c] = layers[y, x, c] * clear + light * seen
                peak = max(peak, light)
            layers[y, x, 3] = one - (one - layers[y, x, 3]) * clear
            # An edge pixel belongs to whatever covers most of it, however bright the flame is.
            mine = peak * seen * per_threshold if seen > 0.5 else f32(0)
            behind = strongest[y, x] * clear
            if owner[y, x] == number:
                strongest[y, x] = behind + mine
            elif mine > behind:
                strongest[y, x], owner[y, x] = mine, number
            else:
                strongest[y, x] = behind


@kernel
def _labels(
    layers: np.ndarray, strongest: np.ndarray, owner: np.ndarray, smoke: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    height, width = owner.shape
    instances, smoky = np.zeros((height, width), np.uint8), np.zeros((height, width), np.bool_)
    numbers, used = np.zeros(256, np.uint8), 0
    clouds, cloud, one = widened(smoke, 2, width), planes(2, width), f32(1)
    behind, in_front = cloud[0], cloud[1]
    for y in range(height):
        fill_row(clouds, y, height, cloud)
        pixels, strength, flame, haze = layers[y].reshape(-1), strongest[y], instances[y], smoky[y]
        burning = 0
        for x in range(width):
            visible = strength[x] * (one - in_front[x]) > 1
            clear = (one - behind[x]) * (one - in_front[x]) * (one - pixels[4 * x + 3])
            flame[x], haze[x] = visible, (clear < 1 - SMOKY) & ~visible
            burning += visible
        for x in range(width if burning else 0):
            if flame[x]:
                if not numbers[owner[y, x]]:
                    used += 1
                    numbers[owner[y, x]] = used
                flame[x] = numbers[owner[y, x]]
    return instances, smoky
