"""One recipe over the frames of a video."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from ...datasets.record import Timing
from ...storage.videos import Video
from ..dice import Dice
from ..recipe import Recipe
from ..scene import Scene
from ..stream import Stream
from .flame_playback import played


def frames(stream: Stream, recipe: Recipe, timing: Timing) -> Iterator[tuple[Recipe, Scene]]:
    """What to render, without end. The fire takes on the look of the recipe's background."""
    rate, flame, video = timing.frame_rate, recipe.fires[0].flames[0], stream.backgrounds.video
    typical = stream.scene(recipe.background, recipe.framing, reduced=False)
    look = typical.measure(typical.image)
    typical = replace(typical, measure=lambda _: look)
    ignition = math.ceil((timing.ignite_at or 0) * rate - 1e-6)
    clip = next(clip for clip in stream.clips if clip.id == flame.clip)
    tall, dice = flame.height * typical.size[1], Dice(stream.options.seed)
    moments = played(clip, rate, timing.growth, tall, dice)
    for index, picture in enumerate(_at_constant_rate(video) if video else repeat(typical.image)):
        sprites = next(moments) if index >= ignition else recipe.setup.sprites
        now = recipe.at((index - ignition) / rate, timing.growth, index, sprites)
        yield now, replace(typical, image=recipe.framing.shown(picture, typical.size))


def _at_constant_rate(video: Video) -> Iterator[np.ndarray]:
    """The frame that is on show at each tick of the mean frame rate, over and over."""
    ends = [*video.times[1:], video.duration]
    while True:
        tick = 0
        for frame, end in zip(video.frames(), ends, strict=True):
            while (tick + 0.5) / video.frame_rate < end:
                tick += 1
                yield frame
