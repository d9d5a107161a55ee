"""Pairs from Cycles: true halo and reflection, with no real fire.

For each scene the worker gives `ambient`, the (H, W, 3) linear picture with no fire, and
`support`. For each fire n it gives `light{n}`, the picture lit by that fire alone, the flame's
`layers{n}`, and `stance{n}`: its foot and height in the layers, then its place in the picture.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..colour import DECODING, LUMA
from ..compose.camera import develop
from ..compose.dice import Dice
from ..compose.recipe import Camera, Sprite
from ..compose.sprites import Moment
from ..datasets.backgrounds import Backgrounds
from ..datasets.panoramas import panorama_views
from ..datasets.splits import FEWEST_SOURCES, TRAIN, VALIDATION
from ..flames.cycles import worker_results
from ..flames.layers import brightest, visible_from
from ..resizing import resized
from ..settings import Range
from .store import Pair

FIRES, HOURS = 3, 2  # in each scene, and for each fire
PER_SCENE = FIRES * HOURS
SCENES_VERSION = 1  # raise when the same seed gives another scene
_TEXTURE_SIDE, _MOST_TEXTURES = 192, 64


@dataclass(frozen=True)
class Hour:
    """A time of day, as a camera exposes it. White is 1."""

    scene: Range  # the median light with no fire
    flame: Range  # the flame's typical light: a camera opens up as the scene darkens


_DAY, _DUSK = Hour((0.08, 0.3), (1.0, 4.0)), Hour((0.02, 0.08), (2.0, 8.0))
_NIGHT = Hour((0.002, 0.02), (3.0, 16.0))


@dataclass(frozen=True)
class RenderedPairs:
    count: int
    side: int
    seed: int
    textures: Backgrounds | None  # beside views of Blender's panoramas
    blender: Sequence[str]
    chunk_size = 4 * PER_SCENE  # one start of Blender

    def record(self) -> dict[str, Any]:
        textures = self.textures and self.textures.ids
        return {"side": self.side, "seed": self.seed} | {
            "scenes": SCENES_VERSION,
            "textures": textures,
        }

    def make(self, chunk: range) -> Iterator[tuple[int, Pair, str, str]]:
        scenes = range(chunk.start // PER_SCENE, -(-chunk.stop // PER_SCENE))
        job = {"task": "firelit", "keys": [[self.seed, n] for n in scenes], "side": self.side}
        given = {"textures": self._albedos(Dice(self.seed, chunk.start))}
        results = worker_results(self.blender, {**job, "fires": FIRES}, len(scenes), given)
        with closing(results):
            for scene, arrays in zip(scenes, results, strict=True):
                held = self.count >= FEWEST_SOURCES * PER_SCENE and scene % 10 == FEWEST_SOURCES - 1
                for index in range(scene * PER_SCENE, min((scene + 1) * PER_SCENE, chunk.stop)):
                    pair = _mixed(arrays, index % FIRES, Dice(self.seed, index, 1))
                    yield index, pair, VALIDATION if held else TRAIN, f"scene-{self.seed}-{scene}"

    def _albedos(self, dice: Dice) -> np.ndarray:
        """(N, S, S, 3) float32 linear parts of photographs."""
        pictures = [
            view[len(view) // 2 :] for views in panorama_views(3).values() for view in views
        ]
        if self.textures:
            keys = dice.rng.permutation(sorted(self.textures.groups))[:_MOST_TEXTURES]
            pictures += [self.textures.read(key, 2 * _TEXTURE_SIDE) for key in keys]
        parts = []
        for picture in pictures:
            side = max(1, int(min(picture.shape[:2]) * dice.even((0.4, 1))))
            top, left = (int(dice.even((0, room - side))) for room in picture.shape[:2])
            part = picture[top : top + side, left : left + side]
            parts.append(resized(part, (_TEXTURE_SIDE, _TEXTURE_SIDE)))
        return np.asarray(DECODING[np.stack(parts)] + np.float32(0.004))


def _mixed(arrays: dict[str, np.ndarray], fire: int, dice: Dice) -> Pair:
    """One fire in its scene, at a random hour and through a random camera."""
    ambient, hour = arrays["ambient"], dice.pick((_DAY, _DAY, _DUSK, _NIGHT, _NIGHT))
    ambient = ambient * (dice.log(hour.scene) / max(np.median(ambient @ LUMA), 1e-4))
    gain = dice.log(hour.flame) * np.array([1, dice.log((0.7, 1.4)), dice.log((0.5, 2.5))])
    foot_x, foot_y, tall, x, y, height, lean = arrays[f"stance{fire}"]
    size, layers = ambient.shape[1::-1], np.zeros((*ambient.shape[:2], 4), np.float32)
    moment = Moment(arrays[f"layers{fire}"], (foot_x, foot_y), tall, 1)
    if patch := moment.patch(Sprite("", 0, x, y, height, lean=lean), size):
        layers[patch.window] = patch.layers
    camera = Camera(crosstalk=dice.log((0.01, 0.15)), shoulder=dice.even((0, 0.6)))
    emission = layers[..., :3] * gain

    def picture(light: np.ndarray) -> np.ndarray:
        return develop(np.dstack([light, layers[..., 3]]).astype(np.float32), camera)

    lit, clear = ambient + arrays[f"light{fire}"] * gain, 1 - layers[..., 3:]
    return Pair(
        background=picture(ambient),
        target=picture(lit * clear + emission),
        mask=brightest(emission) > visible_from(gain[0]),
        flame=picture(ambient * clear + emission),
        support=np.rint(arrays["support"] * 255).astype(np.uint8),
    )
