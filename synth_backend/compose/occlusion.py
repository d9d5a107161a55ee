"""Things in the scene that hide part of a fire, and the charring around it."""

import math

import cv2
import numpy as np

from ..settings import Range
from .dice import Dice
from .fine_config import OccludersConfig
from .recipe import Blaze, Window

KINDS = ("scenery", "scenery", "edge", "edge", "debris", "bars", "opening")


def scenery(background: np.ndarray, x: float, y: float, tolerance: float) -> np.ndarray:
    """(H, W) uint8, 255 where the picture is coloured like the pixel at x, y.

    Its outline follows the real edges of things, which a drawn shape does not.
    """
    smooth = cv2.blur(background, (3, 3))
    height, width, _ = smooth.shape
    colour = smooth[min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)].astype(float)
    return cv2.medianBlur(cv2.inRange(smooth, colour - tolerance, colour + tolerance), 3)


def occluder(blaze: Blaze, background: np.ndarray, config: OccludersConfig) -> np.ndarray:
    """(H, W) uint8: how much of the fire each pixel hides, from 0 to 255."""
    height, width, _ = background.shape
    flame, dice = blaze.flames[0], Dice(blaze.seed)
    base, tall = np.array([flame.x * width, flame.y * height]), flame.height * height
    mask = np.zeros((height, width), np.uint8)

    def spot(across: Range, up: Range) -> np.ndarray:
        return base + tall * np.array([dice.even(across), -dice.even(up)])

    def slab(centre: np.ndarray, length: float, thickness: float, angle: float, fill: int) -> None:
        corners = cv2.boxPoints((tuple(centre), (length * tall, thickness * tall), angle))
        cv2.fillConvexPoly(mask, np.rint(corners * 16).astype(np.int32), (fill,), cv2.LINE_AA, 4)

    match blaze.occluder:
        case "scenery":
            window = around(blaze, (width, height), 1.6)
            x, y = spot(config.scenery_across, config.scenery_up) - (
                window[1].start,
                window[0].start,
            )
            if background[window].size:
                mask[window] = scenery(background[window], x, y, dice.even(config.likeness))
        case "edge":  # a roof, a wall or a vehicle, with the fire behind it
            for _ in range(dice.count(config.another_edge, 2)):
                angle = dice.pick((0, 0, 0, 90, -90)) + dice.around(config.edge_tilt)
                down = np.array([-math.sin(math.radians(angle)), math.cos(math.radians(angle))])
                centre = spot(config.edge_across, config.edge_up)
                slab(centre + down * tall * 1.05, 5, 2, angle, 255)
        case "debris":  # logs, beams and wreckage
            for _ in range(int(dice.even(config.debris_count))):
                length, thickness = dice.log(config.debris_length), dice.log(config.debris_width)
                centre = spot(config.debris_across, config.debris_up)
                slab(centre, length, thickness, dice.even(config.debris_angle), 255)
        case "bars":  # a fence or a window's frame
            gap, share = dice.log(config.bar_gap), dice.even(config.bar_width)
            angle = dice.around(config.bar_tilt)
            centre, length = spot(config.bar_across, config.bar_up), dice.even(config.bar_length)
            for bar in np.arange(-1.2, 1.2, gap):
                slab(centre + np.array([bar * tall, 0]), min(gap * share, 0.08), length, angle, 255)
            slab(spot((0, 0), config.rail_up), 3, 0.03, angle, 255)
        case "opening":  # the fire is seen through a window or a door
            mask[:] = 255
            wide, high = dice.even(config.opening_width), dice.even(config.opening_height)
            centre = spot(config.opening_across, config.opening_up)
            slab(centre, wide, high, dice.around(config.opening_tilt), 0)
    return mask


def char(blaze: Blaze, background: np.ndarray, config: OccludersConfig) -> None:
    """Blacken the (H, W, 3) uint8 `background` around the fire, in place."""
    height, width, _ = background.shape
    rows, columns = around(blaze, (width, height), 1.0)
    part = background[rows, columns]
    if part.size:
        blotches = Dice(blaze.seed, 1).rng.uniform(*config.char_blotches, (9, 9))
        blotches *= np.outer(*[np.hanning(9)] * 2)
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
