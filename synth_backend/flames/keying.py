"""Recovering a flame's layers from a compressed picture of it on black or white."""

import cv2
import numpy as np

from ..colour import DECODING
from .layers import VISIBLE, brightest

_RIPPLE = 10  # 8-bit levels of compression noise around the backdrop's level
_CLIPPED = 238  # compression and video levels keep a clipped channel short of 255
_CORE_GAIN = 5.0  # light in the middle of a clipped core, over white
_SPECK = 2e-5  # share of the frame below which a lone spot is noise or an ember
_FLAME_OPACITY = 0.6


def backdrop_of(frame: np.ndarray) -> tuple[str, int] | None:
    """Black or white, and its 8-bit level, if most of an RGB frame's border is that."""
    border = np.concatenate([frame[0], frame[-1], frame[:, 0], frame[:, -1]])
    dark, pale = border.max(axis=1), border.min(axis=1)
    if np.mean(dark < 48) > 0.5:
        return "black", int(np.percentile(dark, 30))
    if np.mean(pale > 215) > 0.5:
        return "white", int(np.percentile(pale, 70))
    return None


def key_out(frame: np.ndarray, backdrop: str, level: int) -> np.ndarray:
    """(H, W, 4) float32 layers of an (H, W, 3) uint8 sRGB frame."""
    layers = _off_black(frame, level) if backdrop == "black" else _off_white(frame, level)
    flame = _without_specks(brightest(layers) > VISIBLE)
    # Glow and ringing away from the flame are the old camera's; the new one adds its own.
    near = cv2.blur(cv2.dilate(flame, np.ones((5, 5), np.uint8)).astype(np.float32), (3, 3))
    layers[..., :3] *= near[..., None]
    if backdrop == "black":
        layers[..., 3] = _FLAME_OPACITY * np.minimum(brightest(layers), 1)
    # A clipped core was brighter than white, the more so the deeper inside it.
    white = _CLIPPED if backdrop == "black" else min(_CLIPPED, level - 4)
    clipped = flame * (frame[..., :2].min(axis=2) >= white)
    if clipped.any():
        depth = cv2.distanceTransform(clipped, cv2.DIST_L2, 3)
        gain = 1 + (_CORE_GAIN - 1) * np.tanh(depth / (0.03 * len(frame)))
        layers[..., :3] *= gain[..., None] ** np.array([1, 0.6, 0.2], np.float32)
    return layers


def _off_black(frame: np.ndarray, level: int) -> np.ndarray:
    floor = DECODING[level + _RIPPLE]
    light = cv2.LUT(frame, np.maximum(DECODING - floor, 0) / (1 - floor))
    return np.dstack([light, np.zeros_like(light[..., 0])])


def _off_white(frame: np.ndarray, level: int) -> np.ndarray:
    light = cv2.LUT(frame, np.minimum(DECODING / DECODING[level - _RIPPLE], 1))
    # What all three channels share is backdrop showing through; only colour can be flame.
    through = light.min(axis=2)
    emission = light - through[..., None]
    coloured = (emission.max(axis=2) > 1.5 * VISIBLE).view(np.uint8)
    body = cv2.erode(_with_white_cores(coloured, light), np.ones((5, 5), np.uint8))
    inside = cv2.blur(body.astype(np.float32), (3, 3)) * (light.max(axis=2) > 0.9)
    emission += (inside * through)[..., None]
    return np.dstack([emission, 1 - through * (1 - inside)])


def _with_white_cores(coloured: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Fill the holes that are white-hot. Their rim is yellow, while a gap's rim is orange."""
    _, regions = cv2.connectedComponents(np.pad(1 - coloured, 1, constant_values=1), connectivity=4)
    outside, regions = regions[0, 0], regions[1:-1, 1:-1]
    rims = cv2.dilate(regions.astype(np.float32), np.ones((5, 5), np.uint8)).astype(int) * coloured
    count = regions.max() + 1
    yellow = np.bincount(rims.ravel(), (light[..., 1] > 0.93).ravel(), count)
    core = yellow > 0.6 * np.bincount(rims.ravel(), minlength=count)
    core[0] = True
    core[outside : outside + 1] = False
    return np.asarray(core[regions].view(np.uint8))


def _without_specks(mask: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    kept = stats[:, cv2.CC_STAT_AREA] >= max(4, _SPECK * mask.size)
    kept[0] = False
    return np.asarray(kept[parts].view(np.uint8))
