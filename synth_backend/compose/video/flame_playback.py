"""One fire over time, for as long as a video lasts, without a loop."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from ...flames.clip import Clip
from ...flames.fire import Fire
from ...flames.layers import whole_layers
from ...limits import MAX_CLIP_SIDE
from ..dice import Dice
from ..sprites import Moment

_OVERSAMPLING = 1.3
_SMALLEST_SIDE = 64  # pixels
_JUMPS_PER_SECOND, _JUMP_CHOICES, _FADE = 0.8, 4, 3
_MOST_FRAMES = 900  # of a footage clip, that playback draws on


def played(
    clip: Clip, frame_rate: float, growth: float, tall: float, dice: Dice
) -> Iterator[Moment]:
    """Endless frames of the clip's fire, in real time, sharp when shown `tall` pixels high.

    It takes `growth` seconds to grow from ignition; with 0 it starts developed.
    """
    if clip.spec is None:
        for number, layers in enumerate(_shuffled(clip, frame_rate, dice), start=1):
            grown = min(1.0, number / frame_rate / growth) if growth else 1.0
            yield Moment(layers, clip.base, clip.height / grown, clip.level)
        return
    # A simulated fire is simply simulated again, for longer.
    zoom = max(_OVERSAMPLING * tall / clip.height, _SMALLEST_SIDE / min(clip.size))
    zoom = min(zoom, MAX_CLIP_SIDE / max(clip.size))
    size = (round(clip.size[0] * zoom), round(clip.size[1] * zoom))
    spec = replace(clip.spec, frame_rate=min(max(frame_rate, 1), 240), growth=growth)
    fire = Fire(spec, clip.made_by["grid"], size)
    base = (clip.base[0] * size[0] / clip.size[0], clip.base[1] * size[1] / clip.size[1])
    while True:
        fire.advance()
        yield Moment(fire.draw(fire.volume()), base, clip.height * zoom, clip.level)


def _shuffled(clip: Clip, frame_rate: float, dice: Dice) -> Iterator[np.ndarray]:
    """A video texture: play on, and now and then fade to a frame elsewhere that looks alike."""
    frames = clip.developed_frames[:_MOST_FRAMES]

    def read(position: float) -> np.ndarray:
        return whole_layers(
            clip.layers_path(frames[min(int(position), len(frames) - 1)]), clip.size
        )

    thumbnails = np.array(
        [
            cv2.resize(read(n)[..., 0], (24, 24), interpolation=cv2.INTER_AREA)
            for n in range(len(frames))
        ]
    )
    step = clip.frame_rate / frame_rate
    last = len(frames) - 1 - _FADE * step  # from here on a fade would run off the end
    starts = np.arange(max(1, int(0.7 * last)))
    position = float(dice.pick(starts.tolist()))
    while True:
        if position >= last or dice.chance(_JUMPS_PER_SECOND / frame_rate):
            now = min(int(position), len(frames) - 1)
            unlike = np.abs(thumbnails[starts] - thumbnails[now]).sum(axis=(1, 2))
            unlike[np.abs(starts - now) < 2 * _FADE] = np.inf
            target = float(dice.pick(np.argsort(unlike)[:_JUMP_CHOICES].tolist()))
            for weight in np.arange(1, _FADE + 1) / (_FADE + 1):
                yield cv2.addWeighted(read(position), 1 - weight, read(target), weight, 0)
                position, target = position + step, target + step
            position = target
        yield read(position)
        position += step
