"""From a recipe and its scene to a picture with labels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..colour import DECODING, LUMA
from ..datasets.annotation import Size
from ..datasets.sample import Sample
from ..flames.layers import fire_mask, on_solid
from ..resizing import size_of
from . import decoys
from .camera import add_noise, develop, photograph
from .config import PasteConfig
from .flames import FlameStack, mottle
from .light import coarse_size, firelight, lit, reflect
from .matching import Look
from .objects import still_visible
from .occlusion import char, occluder
from .recipe import Blaze, Camera, Patch, Recipe, Sprites
from .scene import Scene
from .smoke import smoke_layers
from .sprites import softened

COMPOSITOR_VERSION = 1  # raise when the same recipe gives another picture

_OPAQUE = 0.1  # transmittance below which smoke hides what is behind it
_KEPT_CROSSTALK = 0.05  # lets an overexposed flame go white when the scene's camera is unknown
_MOST_COVERED = 0.7  # an invented occluder that would hide more of a flame is left out


@dataclass(frozen=True)
class Exposure:
    """The light at the lens, and the labels: a sample but for its camera."""

    light: np.ndarray  # (H, W, 4) float32 linear
    labels: Sample  # whose picture is still the background
    recipe: Recipe
    look: Look | None
    flames: FlameStack

    def neutral(self) -> np.ndarray:
        """(H, W, 3) uint8 sRGB, through a perfect camera."""
        return develop(self.light, Camera())

    def add(self, before: np.ndarray, after: np.ndarray) -> None:
        """Add the light by which `after` differs from `before`, which is `neutral`."""
        change = cv2.subtract(cv2.LUT(after, DECODING), cv2.LUT(before, DECODING))
        grey = self.look and self.look.monochrome
        self.light[..., :3] += (change @ LUMA)[..., None] if grey else change

    def sample(self) -> Sample:
        if self.look is None:
            image = photograph(self.light, self.recipe.camera, self.recipe.seed)
        else:
            # The footage's own noise is lost where the flame covers or outshines it.
            image, layers = self.neutral(), self.flames.layers[self.flames.rows]
            noise = self.look.noise * np.sqrt(np.clip(layers[..., 3] + layers[..., 1], 0, 1))
            colour = 0 if self.look.monochrome else 0.4
            add_noise(image, noise, colour, self.recipe.seed, self.flames.rows.start)
        return self.labels._replace(image=image)


def render(recipe: Recipe, scene: Scene) -> Sample:
    """The finished picture and its labels. The scene is left as it is."""
    # In a kept scene with nothing to add, every blend gives the picture as it is.
    untouched = scene.kept and not (recipe.fires or recipe.smoke or recipe.decoys)
    if untouched or recipe.setup.blend != "physical":
        return _plain(recipe, scene)
    return expose(recipe, scene).sample()


def _plain(recipe: Recipe, scene: Scene) -> Sample:
    """The baselines: the saturating sum `f + b`, or `f` inside its mask and `b` outside."""
    sprites, _, blend = recipe.setup
    image, instances = scene.image.copy(), np.zeros(scene.size[::-1], np.uint8)
    for blaze in recipe.fires:
        if patch := sprites.patch(blaze.flames[0], size_of(image)):
            if scene.occluder is not None:
                patch.layers[scene.occluder[patch.window]] = 0
            flame, mask = on_solid(patch.layers, "black"), fire_mask(patch.layers)
            behind = image[patch.window]
            behind[:] = (
                cv2.add(flame, behind)
                if blend == "add"
                else np.where(mask[..., None], flame, behind)
            )
            instances[patch.window] = mask
    labels = Sample(image, instances, np.zeros(instances.shape, bool))
    return _with_objects(labels, scene, labels.mask) if scene.objects else labels


def expose(recipe: Recipe, scene: Scene) -> Exposure:
    """Composite in linear light."""
    (sprites, config, _), size, look = recipe.setup, scene.size, scene.look
    background, (lights, stack) = scene.image.copy(), _canvases(size)
    hidden = np.zeros(size[::-1], np.uint8)
    if scene.occluder is not None:
        hidden[scene.occluder] = 255
    for decoy in recipe.decoys:
        if decoy.kind == "paint":
            decoys.paint(decoy, background, config)
        else:
            decoys.shine(decoy, lights, config.decoy_shapes)

    sources, coarse = [], coarse_size(size)
    for number, blaze in enumerate(recipe.fires, start=1):
        for flame in blaze.flames:
            if source := sprites.patch(flame, coarse):
                sources.append((source, np.array(blaze.gain), flame.height * coarse[1]))
        if not blaze.hidden and (patches := _patches(blaze, sprites, size, look)):
            covered = _covered(blaze, patches[0], background, hidden, config)
            for patch in patches:
                if blaze.mottling > 0.1:
                    mottle(patch, background, blaze.mottling)
                stack.add(patch, blaze, number, covered)
        if blaze.charring:
            char(blaze, background, config.occluders)
        if blaze.embers:
            decoys.throw_embers(blaze, lights, hidden, config.flames)
    if recipe.lighting.reflection and recipe.fires:
        nearest = recipe.fires[-1].flames[0]
        base, tall = nearest.y * size[1], nearest.height * size[1]
        reflect(stack.layers, base, tall, recipe.lighting.reflection, lights)

    smoke, glow = smoke_layers(recipe.smoke, sprites, size), firelight(sources, coarse)
    unlit = Sample(background, *stack.labels(smoke))
    if look:
        shining = recipe.decoys or recipe.lighting.reflection or any(f.embers for f in recipe.fires)
        _through_the_same_lens(
            look, stack.layers[stack.rows], glow, lights if shining else lights[:0]
        )
    light = lit(background, stack.layers, smoke, glow, lights, recipe.lighting)
    if scene.objects:
        covered = unlit.mask | (stack.transmittance(smoke) < _OPAQUE)
        unlit = _with_objects(unlit, scene, covered, light if recipe.lighting.night else None)
    return Exposure(light, unlit, recipe, look, stack)


def _canvases(size: Size) -> tuple[np.ndarray, FlameStack]:
    """Black (H, W, 4) float32 lights, and an empty stack of flames.

    They are one block. glibc keeps freed memory up to twice its largest block, and gives the rest
    back to the system; faulting that in again would double the time of the next sample.
    """
    block = np.zeros((3, *size[::-1], 4), np.float32)
    strongest = block[2].reshape(4, *size[::-1])[0]
    return block[0], FlameStack(block[1], strongest, np.zeros(size[::-1], np.uint8))


def _patches(blaze: Blaze, sprites: Sprites, size: Size, look: Look | None) -> list[Patch]:
    """The fire's flames, as the shutter and the lens blur them."""
    patches = []
    for flame in blaze.flames:
        if patch := sprites.patch(flame, size):
            # Gas moves upwards while the shutter is open, so that blur is longer than it is wide.
            smear, lens = blaze.softness * flame.height * size[1], look.blur if look else 0
            patches.append(
                softened(patch, math.hypot(smear * 0.7, lens), math.hypot(smear, lens), size)
            )
    return patches


def _covered(
    blaze: Blaze, main: Patch, background: np.ndarray, hidden: np.ndarray, config: PasteConfig
) -> np.ndarray:
    """(H, W) uint8 `hidden`, with the fire's invented occluder if that leaves enough in view."""
    if not blaze.occluder:
        return hidden
    invented = occluder(blaze, background, config.occluders)
    burning = fire_mask(main.layers).view(np.uint8)
    if cv2.mean(invented[main.window], burning)[0] < 255 * _MOST_COVERED:
        return cv2.max(hidden, invented)
    return hidden


def _with_objects(
    sample: Sample, scene: Scene, covered: np.ndarray, light: np.ndarray | None = None
) -> Sample:
    kept = still_visible(scene.objects, covered, light)
    return sample._replace(objects=tuple(scene.objects[index] for index in kept), kept=kept)


def _through_the_same_lens(look: Look, *lights: np.ndarray) -> None:
    """Give the fire's light the colour response of the footage, in place."""
    mixing = np.eye(4, dtype=np.float32)
    mixing[:3, :3] = mixing[:3, :3] * (1 - _KEPT_CROSSTALK) + _KEPT_CROSSTALK / 3
    if look.monochrome:
        mixing[:3, :3] = LUMA / LUMA[0] / 2  # a monochrome sensor sees a flame's infrared too
    for light in filter(len, lights):
        cv2.transform(light, mixing, dst=light)
