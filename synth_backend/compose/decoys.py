"""Hard negatives: lamps, glare, lettering, embers and flame-coloured objects.

They pass through the same light and camera as flames do, so that nothing but being a flame
predicts the label.
"""

import math
import string

import cv2
import numpy as np

from ..colour import to_srgb
from ..kernels import f32, kernel
from .config import PasteConfig
from .dice import Dice
from .fine_config import DecoyShapesConfig, FlamesConfig
from .occlusion import scenery
from .recipe import Blaze, Decoy


def paint(decoy: Decoy, background: np.ndarray, config: PasteConfig) -> None:
    """Repaint something in the (H, W, 3) uint8 `background`, keeping its shading, in place."""
    height, width, _ = background.shape
    dice, reach = Dice(decoy.seed), max(2, round(decoy.size * height / 2))
    x, y = int(decoy.x * width), int(decoy.y * height)
    left, top = max(x - reach, 0), max(y - reach, 0)
    part = background[top : y + reach, left : x + reach]
    shapes = config.decoy_shapes
    shape = _shape(dice, shapes, part.shape[:2], (x - left, y - top), reach)
    if dice.chance(shapes.paint_follows):
        alike = scenery(part, x - left, y - top, dice.even(config.occluders.likeness))
        shape = cv2.min(shape, alike)
    grey = cv2.cvtColor(part, cv2.COLOR_RGB2GRAY)
    shading = (np.arange(256) + 25) / (cv2.mean(grey, shape)[0] + 25)
    shading *= dice.even(shapes.paint_shade)
    tones = np.minimum(shading[:, None] * to_srgb(np.array(decoy.colour)) * 255, 255)
    weight = shape.astype(np.float32) / 255
    part[:] = cv2.blendLinear(tones.astype(np.uint8)[grey], part, weight, 1 - weight)


def shine(decoy: Decoy, lights: np.ndarray, shapes: DecoyShapesConfig) -> None:
    """Add a lamp, glare or lit sign to the (H, W, 4) float32 linear `lights`."""
    height, width, _ = lights.shape
    dice, size = Dice(decoy.seed), decoy.size * height
    x, y = int(decoy.x * width), int(decoy.y * height)
    colour = np.array(decoy.colour, np.float32)
    if decoy.kind == "glare":
        wide, disc = size * dice.log(shapes.glare_width), dice.log(shapes.sun_size) * size
        _glare(lights, x, y, wide, size, disc, colour)
        return
    mask = np.zeros((height, width), np.uint8)
    if decoy.kind == "sign":
        text = "".join(dice.pick(string.ascii_letters + string.digits) for _ in range(9))
        font, stroke = dice.pick(range(8)), max(1, round(size * dice.even(shapes.sign_stroke)))
        cv2.putText(mask, text[dice.pick(range(7)) :], (x, y), font, size / 22, (255,), stroke, 16)
    else:
        mask = _shape(dice, shapes, (height, width), (x, y), max(size, 1.2))
        halo = colour * np.float32(dice.log(shapes.lamp_halo))
        _glare(lights, x, y, size * 2, size * 2, 0, halo)
    _add_light(lights, mask, colour)


def throw_embers(
    blaze: Blaze, lights: np.ndarray, hidden: np.ndarray, config: FlamesConfig
) -> None:
    """Add a fire's sparks to (H, W, 4) float32 linear `lights`, except where `hidden` is 255."""
    height, width, _ = lights.shape
    flame, dice = blaze.flames[0], Dice(blaze.seed, 2)
    tall, mask = flame.height * height, np.zeros((height, width), np.uint8)
    for _ in range(blaze.embers):
        rise, side = dice.even((0, config.ember_flight)), dice.around(config.ember_spread)
        streak = dice.log(config.ember_streak)
        # Longer streaks are faster. A spent ember starts again from the base, on another course.
        flights, rise = divmod(rise + blaze.age * (0.5 + 30 * streak), config.ember_flight)
        side *= math.cos(2.4 * flights)
        start = np.array([flame.x * width, flame.y * height], float)
        start += tall * np.array([(0.15 + 0.15 * rise) * side, -rise])
        end = start + tall * streak * np.array([dice.around(config.ember_slant), -1])
        a, b = (tuple(np.rint(point * 16).astype(int).tolist()) for point in (start, end))
        cv2.line(mask, a, b, (dice.log(config.ember_light),), 1, cv2.LINE_AA, 4)
    # An ember is far smaller than a distant fire's pixel.
    brightness = min(blaze.gain[0], 3) * min(tall / 200, 1)
    mask[hidden > 127] = 0
    _add_light(lights, mask, np.array([1, 0.25, 0.03], np.float32) * np.float32(brightness))


def _shape(
    dice: Dice,
    config: DecoyShapesConfig,
    shape: tuple[int, ...],
    centre: tuple[int, int],
    reach: float,
) -> np.ndarray:
    """(H, W) uint8 ellipse, rectangle or cone."""
    mask = np.zeros(shape, np.uint8)
    extent = (2 * reach * dice.even(config.shape_length), 2 * reach * dice.log(config.shape_width))
    box = (centre, extent, dice.pick((0, 90)) + dice.around(config.shape_tilt))
    kind, corners = dice.pick(("ellipse", "ellipse", "box", "box", "cone")), cv2.boxPoints(box)
    if kind == "ellipse":
        cv2.ellipse(mask, box, (255,), -1, cv2.LINE_AA)
    else:
        if kind == "cone":
            corners[1] = corners[2] = (corners[1] + corners[2]) / 2
        cv2.fillConvexPoly(mask, np.rint(corners * 16).astype(np.int32), (255,), cv2.LINE_AA, 4)
    return mask


@kernel
def _add_light(lights: np.ndarray, mask: np.ndarray, colour: np.ndarray) -> None:
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                for c in range(3):
                    lights[y, x, c] += colour[c] * f32(mask[y, x]) * f32(1 / 255)


@kernel
def _glare(
    lights: np.ndarray, x: int, y: int, wide: float, high: float, disc: float, colour: np.ndarray
) -> None:
    """A halo that fades to nothing at five times its radii, around a blinding disc."""
    for j in range(max(int(y - 5 * high), 0), min(int(y + 5 * high) + 1, lights.shape[0])):
        for i in range(max(int(x - 5 * wide), 0), min(int(x + 5 * wide) + 1, lights.shape[1])):
            far = f32(((i - x) / wide) ** 2 + ((j - y) / high) ** 2)
            light = max(f32(1) - far / f32(25), f32(0)) / (f32(1) + f32(4) * far)
            if (i - x) ** 2 + (j - y) ** 2 < disc * disc:
                light += f32(10)
            for c in range(3):
                lights[j, i, c] += colour[c] * light
