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
from .dice import Dice
from .occlusion import scenery
from .recipe import Blaze, Decoy

_EMBER_FLIGHT = 1.6  # flame heights


def paint(decoy: Decoy, background: np.ndarray) -> None:
    """Repaint something in the (H, W, 3) uint8 `background`, keeping its shading, in place."""
    height, width, _ = background.shape
    dice, reach = Dice(decoy.seed), max(2, round(decoy.size * height / 2))
    x, y = int(decoy.x * width), int(decoy.y * height)
    left, top = max(x - reach, 0), max(y - reach, 0)
    part = background[top : y + reach, left : x + reach]
    shape = _shape(dice, part.shape[:2], (x - left, y - top), reach)
    if dice.chance(0.7):
        shape = cv2.min(shape, scenery(part, x - left, y - top, dice))
    grey = cv2.cvtColor(part, cv2.COLOR_RGB2GRAY)
    shading = (np.arange(256) + 25) / (cv2.mean(grey, shape)[0] + 25) * dice.even((0.65, 1.1))
    tones = np.minimum(shading[:, None] * to_srgb(np.array(decoy.colour)) * 255, 255)
    weight = shape.astype(np.float32) / 255
    part[:] = cv2.blendLinear(tones.astype(np.uint8)[grey], part, weight, 1 - weight)


def shine(decoy: Decoy, lights: np.ndarray) -> None:
    """Add a lamp, glare or lit sign to the (H, W, 4) float32 linear `lights`."""
    height, width, _ = lights.shape
    dice, size = Dice(decoy.seed), decoy.size * height
    x, y = int(decoy.x * width), int(decoy.y * height)
    colour = np.array(decoy.colour, np.float32)
    if decoy.kind == "glare":
        _glare(lights, x, y, size * dice.log((1, 3)), size, dice.log((0.02, 0.2)) * size, colour)
        return
    mask = np.zeros((height, width), np.uint8)
    if decoy.kind == "sign":
        text = "".join(dice.pick(string.ascii_letters + string.digits) for _ in range(9))
        font, stroke = dice.pick(range(8)), max(1, round(size * dice.even((0.06, 0.25))))
        cv2.putText(mask, text[dice.pick(range(7)) :], (x, y), font, size / 22, (255,), stroke, 16)
    else:
        mask = _shape(dice, (height, width), (x, y), max(size, 1.2))
        _glare(lights, x, y, size * 2, size * 2, 0, colour * np.float32(dice.log((0.01, 0.2))))
    _add_light(lights, mask, colour)


def throw_embers(blaze: Blaze, lights: np.ndarray, hidden: np.ndarray) -> None:
    """Add a fire's sparks to (H, W, 4) float32 linear `lights`, except where `hidden` is 255."""
    height, width, _ = lights.shape
    flame, dice = blaze.flames[0], Dice(blaze.seed, 2)
    tall, mask = flame.height * height, np.zeros((height, width), np.uint8)
    for _ in range(blaze.embers):
        rise, side = dice.even((0, _EMBER_FLIGHT)), dice.around(1)
        streak = dice.log((0.003, 0.04))
        # Longer streaks are faster. A spent ember starts again from the base, on another course.
        flights, rise = divmod(rise + blaze.age * (0.5 + 30 * streak), _EMBER_FLIGHT)
        side *= math.cos(2.4 * flights)
        start = np.array([flame.x * width, flame.y * height], float)
        start += tall * np.array([(0.15 + 0.15 * rise) * side, -rise])
        end = start + tall * streak * np.array([dice.around(0.6), -1])
        a, b = (tuple(np.rint(point * 16).astype(int).tolist()) for point in (start, end))
        cv2.line(mask, a, b, (dice.log((30, 255)),), 1, cv2.LINE_AA, 4)
    # An ember is far smaller than a distant fire's pixel.
    brightness = min(blaze.gain[0], 3) * min(tall / 200, 1)
    mask[hidden > 127] = 0
    _add_light(lights, mask, np.array([1, 0.25, 0.03], np.float32) * np.float32(brightness))


def _shape(dice: Dice, shape: tuple[int, ...], centre: tuple[int, int], reach: float) -> np.ndarray:
    """(H, W) uint8 ellipse, rectangle or cone."""
    mask = np.zeros(shape, np.uint8)
    extent = (2 * reach * dice.even((0.5, 1)), 2 * reach * dice.log((0.25, 1)))
    box = (centre, extent, dice.pick((0, 90)) + dice.around(12))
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
