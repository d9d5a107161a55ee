"""The light stage: ambient light, firelight on the scene and its smoke, reflection and haze."""

import cv2
import numpy as np

from ..colour import DECODING, LUMA
from ..kernels import f32, kernel
from .recipe import Lighting, Patch
from .upsampling import fill_row, join_row, planes, split_row, widened

_COARSE = 40  # pixels along the longer side, for light that varies slowly
_MOST_FIRELIGHT = 7.0  # an exposure that whitens the flame does not also whiten the whole scene


def coarse_size(size: tuple[int, int]) -> tuple[int, int]:
    """The size of the low-resolution maps for a picture of (width, height)."""
    scale = _COARSE / max(size)
    return max(2, round(size[0] * scale)), max(2, round(size[1] * scale))


def firelight(sources: list[tuple[Patch, np.ndarray, float]], size: tuple[int, int]) -> np.ndarray:
    """(h, w, 4) float32 light that falls on the scene.

    Each source is a flame's patch at `size`, its RGB gain, and its height in pixels there.
    """
    total = np.zeros((*size[::-1], 4), np.float32)
    for patch, gain, tall in sources:
        emitted = np.zeros_like(total)
        strength = gain / patch.level / (1 + gain[0] / _MOST_FIRELIGHT)
        emitted[patch.window] = patch.layers * np.append(strength, 0).astype(np.float32)
        # A near and a far Gaussian stand in for the inverse square law.
        for reach, weight in ((0.2, 1.0), (0.7, 3.0)):
            sigma = min(max(reach * tall, 0.6), _COARSE / 3)
            total += weight * cv2.GaussianBlur(
                emitted, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT
            )
    return total


def reflect(flames: np.ndarray, base: float, tall: float, gloss: float, lights: np.ndarray) -> None:
    """Add the ground's smeared mirror image of the `flames` above row `base` to `lights`."""
    row = round(base)
    depth = min(row, len(flames) - row, round(1.2 * tall))
    if depth > 1:
        mirrored = cv2.flip(flames[row - depth : row], 0)
        smeared = cv2.blur(mirrored, (int(0.12 * tall) | 1, int(0.4 * tall) | 1))
        fade = np.linspace(gloss, 0, depth, dtype=np.float32)[:, None, None]
        lights[row : row + depth] += smeared / (1 + 0.2 * smeared[..., :1]) * fade


def lit(
    background: np.ndarray,
    flames: np.ndarray,
    smoke: np.ndarray,
    glow: np.ndarray,
    lights: np.ndarray,
    lighting: Lighting,
) -> np.ndarray:
    """(H, W, 4) float32 linear light at the lens. It is written over `lights`."""
    ambient = np.array(lighting.ambient, np.float32)
    # Smoke is lit by the same sky as the photograph, so a dark photograph has dark smoke.
    exposure = float(DECODING[background[::16, ::16]].mean(axis=(0, 1)) @ LUMA)
    sky = ambient * np.float32(min(1.0, 0.02 + 5 * exposure))
    smoke_light = sky * np.array(lighting.smoke_colour, np.float32)
    haze_light = np.float32(lighting.haze) * (0.35 * sky + 0.5 * smoke_light)
    shares = (lighting.glow, lighting.scatter, lighting.murk, lighting.haze, lighting.night)
    colours = np.array([ambient, smoke_light, haze_light], np.float32)
    _shade(background, DECODING, flames, smoke, glow, colours, np.array(shares, np.float32), lights)
    return lights


@kernel
def _shade(
    background: np.ndarray,
    decoding: np.ndarray,
    flames: np.ndarray,
    smoke: np.ndarray,
    glow: np.ndarray,
    colours: np.ndarray,
    shares: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width, _ = background.shape
    firelit, scatter, murk, haze, night = shares
    clouds, fires = widened(smoke, 3, width), widened(glow, 3, width)
    cloud, fire, albedo = planes(3, width), planes(3, width), planes(3, width)
    flame, light = planes(4, width), planes(4, width)
    solid, cold = np.empty(width, np.float32), np.empty(width, np.float32)
    behind, in_front, shade, opacity, one = cloud[0], cloud[1], cloud[2], flame[3], f32(1)
    for y in range(height):
        fill_row(clouds, y, height, cloud)
        fill_row(fires, y, height, fire)
        split_row(flames[y], flame)
        split_row(out[y], light)
        pixels = background[y].reshape(-1)
        for x in range(width):
            for c in range(3):
                albedo[c, x] = decoding[pixels[3 * x + c]]
        high = max(one - f32(1.6) * (f32(y) + f32(0.5)) / f32(height), f32(0))
        for x in range(width):
            # What is bright, blue and high up is sky: it goes dark at night and no fire lights it.
            solid[x] = one - high * min(f32(1.6) * albedo[2, x], one)
            # A flame's own soot is smoke only where it has stopped glowing.
            cold[x] = max(one - f32(3) * max(flame[0, x], flame[2, x]), f32(0))
        for c in range(3):
            ambient, smoke_light, haze_light = colours[0, c], colours[1, c], colours[2, c]
            colour, glowing, emitted, total = albedo[c], fire[c], flame[c], light[c]
            for x in range(width):
                dusk = one - night * f32(0.9) * (one - solid[x])
                smoky = (smoke_light + scatter * glowing[x] * f32(0.4)) * shade[x]
                seen = (
                    colour[x] * ambient * dusk
                    + (colour[x] + f32(0.02)) * solid[x] * firelit * glowing[x]
                )
                seen += total[x]
                seen += (smoky - seen) * behind[x]
                seen += (smoky * cold[x] - seen) * opacity[x] + emitted[x]
                seen += (smoky - seen) * in_front[x]
                total[x] = seen * (one - haze) + haze_light + (murk + haze * scatter) * glowing[x]
        join_row(light, out[y])
