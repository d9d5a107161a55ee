"""Measuring footage, so that a flame added to it looks shot by the same camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

_MONOCHROME_SPREAD = 4  # 8-bit levels between channels
_NIGHT_LEVEL = 45  # of 255
_SHARPEST = 0.6  # pixels: the edge blur that a sharp picture, and a rendered flame, already has
_PROBE_BLUR = 1.5  # pixels
_STRIP_PIXELS, _FEWEST_ROWS = 40_000, 32


@dataclass(frozen=True)
class Look:
    noise: float  # standard deviation in 8-bit levels
    blur: float  # Gaussian sigma in pixels, beyond that of a sharp picture
    monochrome: bool


def measure_look(image: np.ndarray) -> Look:
    """The look of an (H, W, 3) uint8 sRGB picture."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return Look(_noise(grey), _blur(grey), _is_grey(image[::4, ::4]))


def quick_look(image: np.ndarray) -> Look:
    """As `measure_look`, from a strip through the middle, at a cost that hardly grows with size."""
    rows = max(_STRIP_PIXELS // image.shape[1], _FEWEST_ROWS)
    top = max(len(image) - rows, 0) // 2
    step = max(image.shape[:2]) // 64 + 1
    return replace(
        measure_look(image[top : top + rows]), monochrome=_is_grey(image[::step, ::step])
    )


def is_dark(image: np.ndarray) -> bool:
    """Whether an (H, W, 3) uint8 sRGB picture was taken at night."""
    return bool(np.median(image[::8, ::8]) < _NIGHT_LEVEL)


def _is_grey(pixels: np.ndarray) -> bool:
    red, green, blue = pixels.transpose(2, 0, 1)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(np.percentile(spread, 99) <= _MONOCHROME_SPREAD)


def _noise(grey: np.ndarray) -> float:
    """Immerkaer's estimate, taken from the quieter blocks so that texture does not count."""
    second = np.array([1, -2, 1], np.float32)
    residual = cv2.sepFilter2D(grey, -1, second, second) / 6
    blocks = (max(1, grey.shape[1] // 16), max(1, grey.shape[0] // 16))
    variance = cv2.resize(residual**2, blocks, interpolation=cv2.INTER_AREA)
    mean = cv2.resize(grey, blocks, interpolation=cv2.INTER_AREA)
    unclipped = variance[(mean > 8) & (mean < 247)]
    return float(np.sqrt(np.percentile(unclipped, 30))) if unclipped.size else 0.0


def _blur(grey: np.ndarray) -> float:
    """From how much the steepest edges flatten under a known further blur."""

    def slope(sigma: float) -> np.ndarray:
        soft = cv2.GaussianBlur(grey, (0, 0), sigma)
        return cv2.magnitude(cv2.Scharr(soft, -1, 1, 0), cv2.Scharr(soft, -1, 0, 1))

    # A step blurred by s has a slope in proportion to 1 / s. The first blur tames the noise, and
    # the derivative filter adds a third of a pixel squared.
    fine, coarse = slope(0.7), slope(float(np.hypot(0.7, _PROBE_BLUR)))
    steepest = fine >= max(float(np.percentile(fine, 99.5)), 64)
    if not steepest.any():
        return 0.0
    ratio = max(float(np.median(fine[steepest] / (coarse[steepest] + 1e-6))), 1.03)
    variance = _PROBE_BLUR**2 / (ratio**2 - 1) - 0.7**2 - 1 / 3 - _SHARPEST**2
    return float(np.sqrt(max(variance, 0)))
