"""The blends: each turns a recipe and its background into a picture with labels."""

import math

import cv2
import numpy as np

from ..colour import LUMA
from ..datasets.writing import Sample
from ..flames.layers import fire_mask, on_solid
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


def plain(
    recipe: Recipe, background: np.ndarray, sprites: Sprites, hidden: np.ndarray, blend: str
) -> Sample:
    """The baselines: the saturating sum `f + b`, or `f` inside its mask and `b` outside."""
    image, instances = background.copy(), np.zeros(hidden.shape, np.uint8)
    for blaze in recipe.fires:
        if patch := sprites.patch(blaze.flames[0], (image.shape[1], image.shape[0])):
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


def physical(
    recipe: Recipe, background: np.ndarray, sprites: Sprites, hidden: np.ndarray, look: Look | None
) -> Sample:
    """Composite in linear light. With a `look`, only pixels that the fire reaches change.

    `hidden` is (H, W) uint8, 255 where the user's occluder stands in front of every fire.
    """
    size = (background.shape[1], background.shape[0])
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
    if look is None:
        return Sample(photograph(light, recipe.camera, recipe.seed), instances, smoky)
    image = develop(light, Camera())
    # The footage's own noise is lost where the flame covers or outshines it.
    replaced = np.clip(stack.layers[..., 3] + stack.layers[..., 1], 0, 1)
    add_noise(image, look.noise * np.sqrt(replaced), 0 if look.monochrome else 0.4, recipe.seed)
    return Sample(image, instances, smoky)


def _stack_fire(
    stack: FlameStack,
    blaze: Blaze,
    number: int,
    scene: np.ndarray,
    sprites: Sprites,
    hidden: np.ndarray,
    look: Look | None,
) -> None:
    size = (scene.shape[1], scene.shape[0])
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
