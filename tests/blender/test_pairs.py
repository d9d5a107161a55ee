import math

import numpy as np
import pytest
from helpers import manifest

from synth_backend.datasets.images import read_image


def test_rendered_pairs_differ_by_the_fires_light_alone(registered, tmp_path):
    from synth_backend.refine.pairs.make import make_pairs

    out = make_pairs(tmp_path, rendered=6, side=64)
    for row in manifest(out):
        parts = ("backgrounds", "inputs", "targets", "masks", "support")
        background, given, target, mask, support = (
            read_image(out / p / f"{row['id']}.png").astype(int) for p in parts
        )
        assert np.array_equal(given[mask == 0], background[mask == 0]) and mask.any()
        gained = (target - given)[mask[..., 0] == 0]
        assert gained[:, 0].max() > 3 and gained[:, 0].mean() > gained[:, 2].mean() > -0.5
        x, y, width, height = row["boxes"][0]
        foot = np.s_[
            (y + height) // 2 - 2 : (y + height) // 2 + 2, max(x // 2 - 1, 0) : (x + width) // 2 + 2
        ]
        assert support[foot].any()


def test_the_lamps_that_stand_in_for_a_flame_give_its_light(bpy, tmp_path):
    """A white wall d metres from a small source of radiance L and area A shows L A / (pi d^2)."""
    from mathutils import Vector

    from blender_addon.firelit import add_stand_ins
    from blender_addon.linear import render_linear, set_up_cycles

    scene = bpy.context.scene
    set_up_cycles(scene, (16, 16))
    scene.cycles.samples, scene.cycles.use_denoising = 32, False
    add_stand_ins(
        scene,
        np.full((8, 8, 4), 100, np.float32),
        (4, 8, 8),
        Vector((0, 0, -0.1)),
        0.2,
        np.random.default_rng(0),
    )
    bpy.ops.mesh.primitive_plane_add(location=(0, 3, 0), rotation=(math.pi / 2, 0, 0))
    bpy.ops.object.camera_add(location=(0, 2.5, 0), rotation=(math.pi / 2, 0, 0))
    scene.camera = bpy.context.object
    default_albedo = 0.8
    expected = default_albedo * 100 * 0.2**2 / (math.pi * 3**2)
    assert render_linear(scene, tmp_path)[..., 0].mean() == pytest.approx(expected, rel=0.1)
