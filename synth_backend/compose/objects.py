"""The labels that a picture already has: moving them with its framing, and hiding them in fire."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..datasets.annotation import Instance, Size
from .recipe import Framing

_HIDDEN = 0.75  # share of an object that must be covered for it to lose its label
_BLACK = 0.003  # linear light below which nothing can be made out: about 10 levels of 255


def framed_objects(
    objects: Iterable[Instance], whole: Size, framing: Framing, size: Size
) -> Iterator[Instance]:
    """Those of a `whole` background that `framing` shows in a picture of this size."""
    left, top, width, height = framing.window(whole, size)
    scale = np.tile(np.divide(size, (width, height)), 2)
    for each in objects:
        if each.pixels is None:
            x, y, wide, high = (np.subtract(each.box, (left, top, 0, 0)) * scale).tolist()
            x = size[0] - x - wide if framing.mirrored else x
            (x, y), (right, bottom) = np.clip([(x, y), (x + wide, y + high)], 0, size).tolist()
            if min(right - x, bottom - y) >= 1:
                yield replace(each, box=(x, y, right - x, bottom - y))
            continue
        canvas = np.zeros(whole[::-1], np.uint8)
        each.paint(canvas, 255)
        if (mask := framing.shown(canvas, size) > 127).any():
            shape = Instance.of(mask)
            yield replace(each, box=shape.box, pixels=shape.pixels)


def still_visible(
    objects: Sequence[Instance], covered: np.ndarray, light: np.ndarray | None = None
) -> tuple[int, ...]:
    """The indices of the objects that can be seen.

    `covered` is (H, W) bool. `light` is (H, W, 4) linear, if the scene has been darkened.
    """

    def visible(each: Instance) -> bool:
        own = ... if each.pixels is None else each.pixels
        under = covered[each.window][own]
        if not under.size:
            return True
        dark = light is not None and light[each.window][own][..., :3].max() < _BLACK
        return under.mean() < _HIDDEN and not dark

    return tuple(index for index, each in enumerate(objects) if visible(each))
