"""Things in the scene that hide part of a fire, and the charring around it."""

import math

import cv2
import numpy as np

from .dice import Dice
from .recipe import Blaze
from .sprites import Window

KINDS = ("scenery", "scenery", "edge", "edge", "debris", "bars", "opening")


def scenery(background: np.ndarray, x: float, y: float, dice: Dice) -> np.ndarray:
    """(H, W) uint8, 255 where the picture is coloured like the pixel at x, y.

    Its outline follows the real edges of things, which a drawn shape does not.
    """
    smooth = cv2.blur(background, (3, 3))
    height, width, _ = smooth.shape
    colour = smooth[min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)].astype(float)
    tolerance = dice.even((14, 45))
    return cv2.medianBlur(cv2.inRange(smooth, colour - tolerance, colour + tolerance), 3)


def occluder(blaze: Blaze, background: np.ndarray) -> np.ndarray:
    """(H, W) uint8: how much of the fire each pixel hides, from 0 to 255."""
    height, width, _ = background.shape
    flame, dice = blaze.flames[0], Dice(blaze.seed)
    base, tall = np.array([flame.x * width, flame.y * height]), flame.height * height
    mask = np.zeros((height, width), np.uint8)

    def spot(across: float, up: tuple[float, float]) -> np.ndarray:
        return base + tall * np.array([dice.even((-across, across)), -dice.even(up)])

    def slab(centre: np.ndarray, length: float, thickness: float, angle: float, fill: int) -> None:
        corners = cv2.boxPoints((tuple(centre), (length * tall, thickness * tall), angle))
        cv2.fillConvexPoly(mask, np.rint(corners * 16).astype(np.int32), (fill,), cv2.LINE_AA, 4)

    match blaze.occluder:
        case "scenery":
            window = around(blaze, (width, height), 1.6)
            x, y = spot(0.3, (0, 0.25)) - (window[1].start, window[0].start)
            if background[window].size:
                mask[window] = scenery(background[window], x, y, dice)
        case "edge":  # a roof, a wall or a vehicle, with the fire behind it
            for _ in range(dice.count(0.4, 2)):
                angle = dice.pick((0, 0, 0, 90, -90)) + dice.around(18)
                down = np.array([-math.sin(math.radians(angle)), math.cos(math.radians(angle))])
                slab(spot(0.1, (0.05, 0.35)) + down * tall * 1.05, 5, 2, angle, 255)
        case "debris":  # logs, beams and wreckage
            for _ in range(int(dice.even((2, 9)))):
                length, thickness = dice.log((0.15, 0.9)), dice.log((0.015, 0.14))
                slab(spot(0.35, (0, 0.35)), length, thickness, dice.even((0, 180)), 255)
        case "bars":  # a fence or a window's frame
            gap, share, angle = dice.log((0.07, 0.5)), dice.even((0.12, 0.5)), dice.around(5)
            centre, length = spot(0.2, (0, 0.2)), dice.even((0.5, 2))
            for bar in np.arange(-1.2, 1.2, gap):
                slab(centre + np.array([bar * tall, 0]), min(gap * share, 0.08), length, angle, 255)
            slab(spot(0, (0.1, 0.5)), 3, 0.03, angle, 255)
        case "opening":  # the fire is seen through a window or a door
            mask[:] = 255
            wide, high = dice.even((0.25, 0.7)), dice.even((0.3, 0.7))
            slab(spot(0.08, (0.25, 0.4)), wide, high, dice.around(4), 0)
    return mask


def char(blaze: Blaze, background: np.ndarray) -> None:
    """Blacken the (H, W, 3) uint8 `background` around the fire, in place."""
    height, width, _ = background.shape
    rows, columns = around(blaze, (width, height), 1.0)
    part = background[rows, columns]
    if part.size:
        blotches = Dice(blaze.seed, 1).rng.uniform(0.5, 1.8, (9, 9)) * np.outer(
            *[np.hanning(9)] * 2
        )
        left = (255 * (1 - blaze.charring * np.minimum(blotches, 1))).astype(np.uint8)
        shade = cv2.cvtColor(cv2.resize(left, part.shape[1::-1]), cv2.COLOR_GRAY2RGB)
        part[:] = cv2.multiply(part, shade, scale=1 / 255)


def around(blaze: Blaze, size: tuple[int, int], reach: float) -> Window:
    """The window within `reach` flame heights of the fire's middle."""
    flame = blaze.flames[0]
    tall = flame.height * size[1]
    x, y, far = flame.x * size[0], flame.y * size[1] - 0.3 * tall, reach * tall
    return (
        slice(max(int(y - far), 0), max(int(y + far) + 1, 0)),
        slice(max(int(x - far), 0), max(int(x + far) + 1, 0)),
    )
