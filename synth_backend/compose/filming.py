"""One recipe's fire over the frames of a video."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from ..storage.videos import Video
from .blend import Shot
from .burning import burning
from .compositor import Compositor
from .dice import Dice
from .recipe import Recipe


@dataclass(frozen=True)
class Timing:
    frame_rate: float
    ignite_at: float | None  # seconds
    growth: float  # seconds


def filmed(compositor: Compositor, recipe: Recipe, timing: Timing) -> Iterator[Shot]:
    """Endless frames. The recipe's background is the frame whose look the fire takes on."""
    scene, rate, flame = compositor.backgrounds, timing.frame_rate, recipe.fires[0].flames[0]
    typical = compositor.framed(scene.read(recipe.background), recipe.framing)
    look, ignition = compositor.look(typical), math.ceil((timing.ignite_at or 0) * rate - 1e-6)
    clip = next(clip for clip in compositor.clips if clip.id == flame.clip)
    moments = burning(clip, rate, timing.growth, flame.height * len(typical), Dice(compositor.seed))
    pictures = (
        _at_constant_rate(scene.video) if scene.video else repeat(scene.read(recipe.background))
    )
    for index, picture in enumerate(pictures):
        now = _at_age(recipe, (index - ignition) / rate, timing.growth, index)
        sprites = next(moments) if index >= ignition else compositor.sprites
        yield compositor.shot(now, compositor.framed(picture, recipe.framing), sprites, look)


def _at_age(recipe: Recipe, age: float, growth: float, frame: int) -> Recipe:
    """The recipe `age` seconds after ignition. Embers start once the fire has grown."""
    fires = (replace(f, age=age, embers=f.embers * (age >= growth)) for f in recipe.fires)
    return replace(recipe, fires=tuple(fires) if age >= 0 else (), seed=recipe.seed + frame)


def _at_constant_rate(video: Video) -> Iterator[np.ndarray]:
    """The frame that is on show at each tick of the mean frame rate, over and over."""
    ends = [*video.times[1:], video.duration]
    while True:
        tick = 0
        for frame, end in zip(video.frames(), ends, strict=True):
            while (tick + 0.5) / video.frame_rate < end:
                tick += 1
                yield frame
