"""Light on a video's fire that follows the flame without jumping from frame to frame."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from ..datasets.annotation import Annotation
from ..resizing import size_of
from .relighter import Light, Relighter
from .subjects import Subject

_REGION_SECONDS, _LIGHT_SECONDS = 0.5, 0.2  # time constants
_BATCH = 4  # frames


def steadily_lit(
    frames: Iterable[Subject], relighter: Relighter, frame_rate: float
) -> Iterator[tuple[Subject, Light | None]]:
    """Each frame of one fire with its light, which is None until a flame has been seen.

    The region is a running mean of the flame's box, and the light a running mean of the
    generators', which goes on fading through frames in which the flame is hidden.
    """
    box_share, light_share = (
        1 - math.exp(-1 / (s * frame_rate)) for s in (_REGION_SECONDS, _LIGHT_SECONDS)
    )
    frames, box, light = iter(frames), None, None
    while batch := list(islice(frames, _BATCH)):
        prepared = {}
        for number, frame in enumerate(batch):
            if frame.unlit.instances.any():
                (fire,) = Annotation.of_numbers(frame.unlit.mask.view(np.uint8)).fires
                now = np.array(fire.box, float)
                box = now if box is None else box + box_share * (now - box)
                fires = Annotation(size_of(frame.unlit.image), [fire])
                prepared[number] = relighter.prepare(frame.unlit.image, fires, [tuple(box)])
        found = dict(zip(prepared, relighter.lights([*prepared.values()]), strict=True))
        for number, frame in enumerate(batch):
            if light:
                new = found.get(number) or Light(0 * light.local, 0 * light.whole)
                light = Light(*(a + light_share * (b - a) for a, b in zip(light, new, strict=True)))
            else:
                light = found.get(number)
            yield frame, light
