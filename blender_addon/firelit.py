"""Rendering a random scene once by its own light, and once by each fire's light alone.

Light adds up, so the backend mixes these into any hour of the day. Cycles cannot aim rays at a
glowing volume, so a flame lights the scene through stand-ins: lamps spread as its emission is for
diffuse light, and its upright picture for reflections.
"""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import bounding_box, brightest, fire_mask
from synth_backend.flames.presets import random_spec

from .linear import render_linear, set_up_cycles
from .material import add_node, empty_tree
from .random_scene import RandomScene, add_light, float_image

_SAMPLES, _LAMPS = 4, 8
_GRID, _SPRITE = 48, (256, 256)
_SUPPORT_SIDE = 32  # rays along each side of the map of surfaces
_LEVEL, _REACH = 0.85, 60.0  # a surface holds a fire if its normal is this upright, and this near
_FLAME_METRES, _FLAME_SHARE = (0.4, 2.5), (0.12, 0.6)  # height; the second over the picture's
_MOST_LEAN = 20.0  # degrees, by perspective
_HAZE = (0.004, 0.05)  # scattering per metre


def render_scene(
    key: list[int], side: int, fires: int, textures: np.ndarray, scratch: Path
) -> dict[str, np.ndarray]:
    """The arrays that `synth_backend.refine.rendered` describes. It empties the open file."""
    rng = np.random.default_rng(key)
    while True:  # a prop may block the whole view
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        scene = RandomScene(rng, textures).scene
        set_up_cycles(scene, (side, side))
        points, scale = _support(scene)
        if len(stands := [*islice(_stands(scene, points, rng), fires)]) == fires:
            break
    cycles = scene.cycles
    cycles.samples, cycles.use_adaptive_sampling, cycles.max_bounces = _SAMPLES, False, 1
    cycles.use_light_tree = False  # for so few lamps it only doubles the time
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.denoising_prefilter, cycles.denoising_quality = "NONE", "FAST"
    cycles.sample_clamp_indirect, cycles.volume_bounces = 4, 0
    arrays = {"ambient": render_linear(scene, scratch)[..., :3], "support": scale}

    scene.world = bpy.data.worlds.new("Air")
    air = empty_tree(scene.world)
    haze = add_node(air, "VolumeScatter", {"Color": (1, 1, 1, 1)})
    add_node(air, "OutputWorld", {"Volume": haze.outputs[0]})
    for number, (base, metres) in enumerate(stands):
        bpy.data.batch_remove([o for o in scene.objects if o.type == "LIGHT" or o.name == "Flame"])
        haze.inputs["Density"].default_value = math.exp(rng.uniform(*np.log(_HAZE)))
        layers, foot = _flame(
            rng, math.degrees(math.atan2(scene.camera.location.z - base.z, base.y))
        )
        add_stand_ins(scene, layers, foot, base, metres, rng)
        arrays |= {
            f"light{number}": render_linear(scene, scratch)[..., :3],
            f"layers{number}": layers,
            f"stance{number}": np.array([*foot, *_in_picture(scene, base, metres)]),
        }
    return arrays


def _ray(scene: Any, direction: Any) -> Any:
    graph = bpy.context.evaluated_depsgraph_get()
    return scene.ray_cast(graph, scene.camera.location, direction.normalized())


def _support(scene: Any) -> tuple[dict[tuple[int, int], Any], np.ndarray]:
    """Where a fire could stand, and there the share of the picture's height that a metre fills."""
    camera, points = scene.camera, {}
    span, turn = 2 * math.tan(camera.data.angle / 2), camera.matrix_world.to_3x3()
    scale = np.zeros((_SUPPORT_SIDE, _SUPPORT_SIDE), np.float32)
    for row, column in np.ndindex(scale.shape):
        right, down = ((at + 0.5) / _SUPPORT_SIDE - 0.5 for at in (column, row))
        hit, point, normal, *_ = _ray(scene, turn @ Vector((right * span, -down * span, -1)))
        if hit and normal.z > _LEVEL and point.z < camera.location.z and point.length < _REACH:
            share = 10 * _in_picture(scene, point, 0.1)[2]
            points[row, column], scale[row, column] = point, min(max(share, 0.004), 1)
    return points, scale


def _stands(
    scene: Any, points: dict[Any, Any], rng: np.random.Generator
) -> Iterator[tuple[Any, float]]:
    """Bases and heights of flames that nothing hides."""
    cells = list(points)
    for index in rng.permutation(len(cells))[:200]:
        base, metres = points[cells[index]], math.exp(rng.uniform(*np.log(_FLAME_METRES)))
        body = (
            base + Vector((x, 0, z)) * metres for x in (-0.25, 0, 0.25) for z in (0.1, 0.5, 0.9)
        )
        eye, inside = scene.camera.location, all(2 <= at < _SUPPORT_SIDE - 2 for at in cells[index])
        rays = ((_ray(scene, point - eye), (point - eye).length) for point in body)
        _, _, share, lean = _in_picture(scene, base, metres)
        shown = inside and _FLAME_SHARE[0] < share < _FLAME_SHARE[1] and abs(lean) < _MOST_LEAN
        if shown and all(not hit or (at - eye).length > away for (hit, at, *_), away in rays):
            yield base, metres


def _in_picture(scene: Any, base: Any, metres: float) -> tuple[float, float, float, float]:
    """An upright flame's x, y and height as shares of the picture, and its lean in degrees."""
    low, high = (
        world_to_camera_view(scene, scene.camera, base + Vector((0, 0, z))) for z in (0, metres)
    )
    return (
        low.x,
        1 - low.y,
        high.y - low.y,
        math.degrees(math.atan2(high.x - low.x, high.y - low.y)),
    )


def _flame(
    rng: np.random.Generator, elevation: float
) -> tuple[np.ndarray, tuple[float, float, float]]:
    """Layers whose typical emission is 1, and their foot's x and y and height in pixels."""
    while True:
        spec = random_spec(int(rng.integers(2**31))).updated({"elevation": min(elevation, 40)})
        if spec.premixing > 0.5:
            continue
        fire = Fire(spec, _GRID, _SPRITE)
        layers = fire.draw(fire.volume())
        mask = fire_mask(layers)
        if (box := bounding_box(mask)) and box[2] - box[0] < 2 * (box[3] - box[1]):
            layers[..., :3] /= np.median(brightest(layers)[mask])
            layers[..., 3] *= np.minimum(4 * brightest(layers), 1)  # smoke is not the fire's light
            return layers, (float(np.nonzero(mask)[1].mean()), box[3], box[3] - box[1])


def add_stand_ins(
    scene: Any, layers: np.ndarray, foot: Any, base: Any, metres: float, rng: np.random.Generator
) -> None:
    pitch, weights = metres / foot[2], brightest(layers).astype(float)

    def at(x: float, y: float) -> Any:
        return base + Vector(((x - foot[0]) * pitch, 0, (foot[1] - y) * pitch))

    # A lamp of P watts has an intensity of P / 4 pi, and a flame's is radiance times area.
    power = 4 * math.pi * layers[..., :3].sum(axis=(0, 1)) * pitch**2 / _LAMPS
    shares = np.cumsum(weights) / weights.sum()
    for index in np.searchsorted(shares, (np.arange(_LAMPS) + rng.random(_LAMPS)) / _LAMPS):
        row, column = divmod(int(index), layers.shape[1])
        place = at(column, min(row, foot[1] - 0.12 * foot[2])) + Vector(
            (0, rng.normal(0, 0.06) * metres, 0)
        )
        lamp = add_light(scene, "POINT", place, float(power.max()), power / power.max())
        lamp.data.shadow_soft_size, lamp.visible_glossy = 0.1 * metres, False

    height, width, _ = layers.shape
    bpy.ops.mesh.primitive_plane_add(
        location=at(width / 2, height / 2), rotation=(math.pi / 2, 0, 0)
    )
    picture, material = bpy.context.object, bpy.data.materials.new("Flame")
    picture.name, picture.scale = "Flame", (width * pitch / 2, height * pitch / 2, 1)
    picture.visible_camera = picture.visible_diffuse = picture.visible_shadow = False
    picture.visible_volume_scatter = False
    picture.data.materials.append(material)
    tree, material.cycles.emission_sampling = empty_tree(material), "NONE"
    colour = add_node(tree, "TexImage", {}, image=float_image(layers[..., :3])).outputs[0]
    parts = add_node(tree, "Emission", {0: colour}), add_node(tree, "BsdfTransparent", {})
    both = add_node(tree, "AddShader", {n: part.outputs[0] for n, part in enumerate(parts)})
    add_node(tree, "OutputMaterial", {0: both.outputs[0]})
