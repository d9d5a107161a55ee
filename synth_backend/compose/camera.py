"""The camera stage: from linear light to the pixels of a file."""

from functools import cache

import cv2
import numpy as np

from ..colour import LEVELS, LUMA, encoding_table, table_entry, to_srgb
from ..kernels import clamp, f32, kernel
from ..resizing import resized
from .recipe import Camera
from .upsampling import fill_row, planes, split_row, widened

_NOISE_SAMPLES = 1 << 18
_BLOOM_SIDE = 96  # pixels


def photograph(light: np.ndarray, camera: Camera, seed: int) -> np.ndarray:
    """(H, W, 3) uint8 sRGB of (H, W, 4) float32 linear `light`."""
    height, width, _ = light.shape
    image = develop(light, camera)
    if camera.blur > 0.3:
        image = cv2.GaussianBlur(image, (0, 0), camera.blur)
    sensor = (max(8, round(width * camera.resolution)), max(8, round(height * camera.resolution)))
    image = resized(image, sensor)
    if camera.noise:
        add_noise(image, np.full(image.shape[:2], camera.noise, np.float32), 0.4, seed)
    if camera.sharpening > 0.2:
        soft = cv2.GaussianBlur(image, (5, 5), 0)
        image = cv2.addWeighted(image, 1 + camera.sharpening, soft, -camera.sharpening, 0)
    if camera.quality:
        options = [cv2.IMWRITE_JPEG_QUALITY, camera.quality]
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]
        image = cv2.cvtColor(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)
    return resized(image, (width, height))


def develop(light: np.ndarray, camera: Camera) -> np.ndarray:
    """The sensor and tone curve alone: bloom, white balance, crosstalk, clipping, saturation."""
    balance = np.diag([camera.white_balance**0.5, 1, camera.white_balance**-0.5])
    mixing = (np.eye(3) * (1 - camera.crosstalk) + camera.crosstalk / 3) @ balance
    # Highlights bend towards white above the knee; with no shoulder they clip.
    knee = 1 - camera.shoulder
    excess = np.maximum(LEVELS - knee, 0)
    rolled = np.minimum(LEVELS, knee) + camera.shoulder * np.tanh(excess / (camera.shoulder + 1e-9))
    tone = to_srgb(rolled) ** camera.gamma
    curve = camera.black_level + (camera.white_level - camera.black_level) * tone
    table, bloom = encoding_table(curve), _bloom(light, camera.bloom)
    return _develop(light, bloom, mixing.astype(np.float32), table, f32(camera.saturation))


def add_noise(image: np.ndarray, sigma: np.ndarray, colour: float, seed: int, top: int = 0) -> None:
    """Add noise in place; `colour` is its chroma's share.

    `sigma` is (h, W) float32 8-bit levels, for the rows from `top` on.
    """
    starts = np.random.default_rng(seed).integers(_NOISE_SAMPLES, size=len(image))
    rows, samples = (
        slice(top, top + len(sigma)),
        _normal_samples(4 * image.shape[1] // _NOISE_SAMPLES + 2),
    )
    _add_noise(image[rows], sigma, f32(colour), samples, starts[rows])


def _bloom(light: np.ndarray, share: float) -> np.ndarray:
    if not share:
        return np.zeros((2, 2, 4), np.float32)
    scale = min(1, _BLOOM_SIDE / max(light.shape))
    small = (max(2, round(light.shape[1] * scale)), max(2, round(light.shape[0] * scale)))
    clipped = np.maximum(resized(light, small) - 1, 0) * np.float32(share / 2)
    near = cv2.GaussianBlur(clipped, (0, 0), 1.2)
    return np.asarray(near + cv2.blur(cv2.blur(near, (11, 11)), (11, 11)))


@cache
def _normal_samples(repeats: int) -> np.ndarray:
    return np.tile(np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32), repeats)


@kernel
def _develop(
    light: np.ndarray, bloom: np.ndarray, m: np.ndarray, table: np.ndarray, saturation: float
) -> np.ndarray:
    height, width, _ = light.shape
    image = np.empty((height, width, 3), np.uint8)
    halos, halo, seen = widened(bloom, 3, width), planes(3, width), planes(4, width)
    entries, levels = np.empty((3, width), np.uint32), np.empty((3, width), np.uint8)
    r, g, b, red, green, blue = seen[0], seen[1], seen[2], levels[0], levels[1], levels[2]
    for y in range(height):
        fill_row(halos, y, height, halo)
        split_row(light[y], seen)
        for c in range(3):
            channel, spread = seen[c], halo[c]
            for x in range(width):
                channel[x] += spread[x]
        for c in range(3):
            mr, mg, mb, entry, level = m[c, 0], m[c, 1], m[c, 2], entries[c], levels[c]
            for x in range(width):
                entry[x] = table_entry(mr * r[x] + mg * g[x] + mb * b[x])
            for x in range(width):
                level[x] = table[entry[x]]
        pixels = image[y].reshape(-1)
        for x in range(width):
            luma = LUMA[0] * f32(red[x]) + LUMA[1] * f32(green[x]) + LUMA[2] * f32(blue[x])
            grey = luma * (f32(1) - saturation) + f32(0.5)
            pixels[3 * x] = np.uint8(clamp(grey + saturation * f32(red[x]), 0, 255))
            pixels[3 * x + 1] = np.uint8(clamp(grey + saturation * f32(green[x]), 0, 255))
            pixels[3 * x + 2] = np.uint8(clamp(grey + saturation * f32(blue[x]), 0, 255))
    return image


@kernel
def _add_noise(
    image: np.ndarray, sigma: np.ndarray, colour: float, samples: np.ndarray, starts: np.ndarray
) -> None:
    height, width, _ = image.shape
    for y in range(height):
        pixels, spread, drawn = image[y].reshape(-1), sigma[y], samples[starts[y] :]
        for x in range(width):
            for c in range(3):
                level, noise = pixels[3 * x + c], drawn[4 * x + 3] + colour * drawn[4 * x + c]
                value = np.uint8(clamp(f32(level) + spread[x] * noise + f32(0.5), 0, 255))
                pixels[3 * x + c] = value if level < 255 else level  # clipping leaves no noise
