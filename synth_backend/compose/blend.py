"""The blends: each turns a recipe and its background into a picture with labels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..colour import DECODING, LUMA
from ..datasets.writing import Sample
from ..flames.layers import fire_mask, on_solid
from ..resizing import size_of
from . import decoys
from .camera import add_noise, develop, photograph
from .flames import FlameStack, mottle
from .light import coarse_size, firelight, lit, reflect
from .matching import Look
from .occlusion import char, occluder
from .recipe import Blaze, Camera, Recipe
from .smoke import smoke_layers
from .sprites import Sprites, softened

BLENDS = ("physical", "add", "cut")
_KEPT_CROSSTALK = 0.05  # lets an overexposed flame go white when the scene's camera is unknown
_MOST_COVERED = 0.7  # an invented occluder that would hide more of a flame is left out


@dataclass(frozen=True)
class Exposure:
    """The light at the lens, and the labels: a sample but for its camera."""

    light: np.ndarray  # (H, W, 4) float32 linear
    instances: np.ndarray
    smoke: np.ndarray
    recipe: Recipe
    look: Look | None
    replaced: np.ndarray | None  # with a look: (H, W) share of the footage that the flame covers

    def neutral(self) -> np.ndarray:
        """(H, W, 3) uint8 sRGB, through a perfect camera."""
        return develop(self.light, Camera())

    def add(self, before: np.ndarray, after: np.ndarray) -> None:
        """Add the light by which `after` differs from `before`, which is `neutral`."""
        change = cv2.subtract(cv2.LUT(after, DECODING), cv2.LUT(before, DECODING))
        grey = self.look and self.look.monochrome
        self.light[..., :3] += (change @ LUMA)[..., None] if grey else change

    def sample(self) -> Sample:
        if self.look is None or self.replaced is None:
            image = photograph(self.light, self.recipe.camera, self.recipe.seed)
        else:
            # The footage's own noise is lost where the flame covers or outshines it.
            image, noise = self.neutral(), self.look.noise * np.sqrt(self.replaced)
            add_noise(image, noise, 0 if self.look.monochrome else 0.4, self.recipe.seed)
        return Sample(image, self.instances, self.smoke)


@dataclass(frozen=True)
class Shot:
    """All that one sample is made from."""

    blend: str
    recipe: Recipe
    background: np.ndarray  # (H, W, 3) uint8 sRGB
    sprites: Sprites
    hidden: np.ndarray  # (H, W) uint8, 255 where the user's occluder stands in front of every fire
    look: Look | None  # if only the pixels that the fire reaches may change

    def sample(self) -> Sample:
        if self.blend == "physical":
            return self.exposure().sample()
        return _plain(self.recipe, self.background, self.sprites, self.hidden, self.blend)

    def exposure(self) -> Exposure:
        return _physical(self.recipe, self.background, self.sprites, self.hidden, self.look)


def _plain(
    recipe: Recipe, background: np.ndarray, sprites: Sprites, hidden: np.ndarray, blend: str
) -> Sample:
    """The baselines: the saturating sum `f + b`, or `f` inside its mask and `b` outside."""
    image, instances = background.copy(), np.zeros(hidden.shape, np.uint8)
    for blaze in recipe.fires:
        if patch := sprites.patch(blaze.flames[0], size_of(image)):
            patch.layers[hidden[patch.window] > 127] = 0
            flame, mask = on_solid(patch.layers, "black"), fire_mask(patch.layers)
            behind = image[patch.window]
            behind[:] = (
                cv2.add(flame, behind)
                if blend == "add"
                else np.where(mask[..., None], flame, behind)
            )
            instances[patch.window] = mask
    return Sample(image, instances, np.zeros(hidden.shape, bool))


def _physical(
    recipe: Recipe, background: np.ndarray, sprites: Sprites, hidden: np.ndarray, look: Look | None
) -> Exposure:
    """Composite in linear light."""
    size = size_of(background)
    scene, lights = background.copy(), np.zeros((*hidden.shape, 4), np.float32)
    for decoy in recipe.decoys:
        if decoy.kind == "paint":
            decoys.paint(decoy, scene)
        else:
            decoys.shine(decoy, lights)

    stack, sources, coarse = FlameStack.empty(size), [], coarse_size(size)
    for number, blaze in enumerate(recipe.fires, start=1):
        for flame in blaze.flames:
            if source := sprites.patch(flame, coarse):
                sources.append((source, np.array(blaze.gain), flame.height * coarse[1]))
        if not blaze.hidden:
            _stack_fire(stack, blaze, number, scene, sprites, hidden, look)
        if blaze.charring:
            char(blaze, scene)
        if blaze.embers:
            decoys.throw_embers(blaze, lights, hidden)
    if recipe.lighting.reflection and recipe.fires:
        nearest = recipe.fires[-1].flames[0]
        base, tall = nearest.y * size[1], nearest.height * size[1]
        reflect(stack.layers, base, tall, recipe.lighting.reflection, lights)

    smoke, glow = smoke_layers(recipe.smoke, sprites, size), firelight(sources, coarse)
    instances, smoky = stack.labels(smoke)
    if look:
        _through_the_same_lens(look, stack.layers, glow, lights)
    light = lit(scene, stack.layers, smoke, glow, lights, recipe.lighting)
    replaced = np.clip(stack.layers[..., 3] + stack.layers[..., 1], 0, 1) if look else None
    return Exposure(light, instances, smoky, recipe, look, replaced)


def _stack_fire(
    stack: FlameStack,
    blaze: Blaze,
    number: int,
    scene: np.ndarray,
    sprites: Sprites,
    hidden: np.ndarray,
    look: Look | None,
) -> None:
    size = size_of(scene)
    patches = []
    for flame in blaze.flames:
        if patch := sprites.patch(flame, size):
            # Gas moves upwards while the shutter is open, so that blur is longer than it is wide.
            smear, lens = blaze.softness * flame.height * size[1], look.blur if look else 0
            patches.append(
                softened(patch, math.hypot(smear * 0.7, lens), math.hypot(smear, lens), size)
            )
    if patches and blaze.occluder:
        invented = occluder(blaze, scene)
        burning = fire_mask(patches[0].layers).view(np.uint8)
        if cv2.mean(invented[patches[0].window], burning)[0] < 255 * _MOST_COVERED:
            hidden = cv2.max(hidden, invented)
    for patch in patches:
        if blaze.mottling > 0.1:
            mottle(patch, scene, blaze.mottling)
        stack.add(patch, blaze, number, hidden)


def _through_the_same_lens(look: Look, *lights: np.ndarray) -> None:
    """Give the fire's light the colour response of the footage, in place."""
    mixing = np.eye(4, dtype=np.float32)
    mixing[:3, :3] = mixing[:3, :3] * (1 - _KEPT_CROSSTALK) + _KEPT_CROSSTALK / 3
    if look.monochrome:
        mixing[:3, :3] = LUMA / LUMA[0] / 2  # a monochrome sensor sees a flame's infrared too
    for light in lights:
        cv2.transform(light, mixing, dst=light)
