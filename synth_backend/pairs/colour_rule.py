"""FGL-GAN's segmentation module (Eq. 11): a guess at the flame from its colour."""

import cv2
import numpy as np

# The paper gives no values, so these are ours; all are shares of white.
_RED, _SATURATION, _BLUE, _BLUE_SPREAD = 0.8, 1.6, 0.0, 0.04
_FEWEST_PIXELS = 12


def guess_fire_mask(image: np.ndarray) -> np.ndarray:
    """(H, W) bool for an (H, W, 3) uint8 sRGB picture.

    The rule that Eq. 11 cites also asks for R >= R_T, without which it takes brown for flame.
    """
    red, green, blue = (channel.astype(np.float32) / 255 for channel in cv2.split(image))
    saturation = 1 - blue / np.maximum(red, 1e-6)
    coloured = (red >= green) & (green >= blue) & (red >= _RED) & (blue >= _BLUE)
    coloured &= saturation >= (1 - red) * _SATURATION / _RED
    count, parts = cv2.connectedComponents(coloured.view(np.uint8))
    where, pixels = parts[coloured], np.maximum(np.bincount(parts[coloured], minlength=count), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(where, values[coloured], count) / pixels

    # Blue swings widely within a flame, and hardly at all within paint. A white lamp has no colour.
    flickering = mean(blue**2) - mean(blue) ** 2 >= _BLUE_SPREAD**2
    return np.asarray((flickering & (mean(saturation) > 0.2) & (pixels >= _FEWEST_PIXELS))[parts])
