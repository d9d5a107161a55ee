import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import iou, manifest

from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.flames.layers import bounding_box


def test_a_flame_sits_at_the_cursor_plays_and_undoes(bpy, stage):
    bpy.ops.ed.undo_push()
    flame = stage.flame(x=2)
    bpy.ops.ed.undo_push()
    assert tuple(flame.location) == (2, 0, 0)
    flame.location.x, stage.settings.pictures = 0, 3
    stage.render()
    first, second, third = (stage.sample(index)[1] for index in range(3))
    assert iou(first, second) < 0.92 < 0.98 < iou(first, third)  # two frames, repeating
    bpy.ops.ed.undo()
    assert (len(bpy.data.volumes), len(bpy.data.materials), len(bpy.data.objects)) == (0, 0, 1)


def test_a_wall_cuts_the_mask_and_light_is_not_flame(stage):
    stage.flame()
    _, alone = stage.render()
    assert alone[:, :48].sum() > 50 < alone[:, 48:].sum()
    stage.slab((1, -1.5, 1), (1, 0.05, 2))  # hides the right half
    stage.slab((0, 0, -0.2), (5, 5, 0.05))  # a floor to light
    stage.slab((-1.6, 1.5, 1), (1.2, 0.02, 1.5), "BsdfAnisotropic", Roughness=0)  # a mirror
    sun = stage.slab((-1.2, 0, 2), (0.1, 0.1, 0.1), "Emission", Color=(1, 0.3, 0, 1), Strength=1e7)
    sun.visible_diffuse = False
    image, mask = stage.render()
    assert not mask[:, 48:].any()
    assert iou(mask[:, :48], alone[:, :48]) > 0.93
    assert ((image[..., 0] > 120) & ~mask)[:, :48].sum() > 50


def test_glass_dims_the_flame_and_scale_keeps_its_look(bpy, stage):
    flame = stage.flame()
    image, alone = stage.render()
    pane = stage.slab((0, -2, 1), (2, 0.005, 2), "BsdfGlass", Roughness=0)
    assert iou(stage.render()[1], alone) > 0.85
    pane.active_material.node_tree.nodes["Glass BSDF"].inputs["Color"].default_value = (0.001,) * 4
    assert not stage.render()[1].any()

    bpy.data.objects.remove(pane)
    flame.scale, bpy.context.scene.camera.location = (4, 4, 4), (0, -18, 3.2)
    larger, mask = stage.render()
    assert iou(mask, alone) > 0.93
    assert larger[mask].mean() == pytest.approx(image[alone].mean(), rel=0.05)


def test_instances_twins_and_variation_leave_the_scene_alone(bpy, stage):
    scene, settings = bpy.context.scene, stage.settings
    stage.flame(x=-0.7)
    stage.flame(x=0.7)
    scene.view_settings.view_transform = "AgX"
    if hasattr(scene.render.image_settings, "media_type"):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"

    def state():
        render, names = scene.render, sorted(item.name for item in bpy.data.user_map())
        output = (render.engine, render.image_settings.file_format, scene.cycles.samples)
        return (
            names,
            output,
            scene.view_settings.view_transform,
            scene.frame_current,
            bpy.data.filepath,
        )

    before = state()
    settings.pictures, settings.fire_free = 2, True
    settings.vary_seed = settings.vary_flame = settings.vary_camera = True
    image, mask = stage.render()
    assert state() == before

    assert (image[mask][:, 0] == 255).mean() > 0.3  # AgX would never reach it
    assert set(np.unique(read_image(stage.folder / "instances" / "0000000.png"))) == {0, 1, 2}
    twin, empty = stage.sample(1)
    assert twin.max() < 10 and not empty.any()
    assert iou(stage.sample(2)[1], mask) < 0.8
    rows = manifest(stage.folder)
    assert rows[0]["camera"] == rows[1]["camera"] != rows[2]["camera"]
    dataset = Dataset.open(stage.folder)
    assert (len(dataset.examples), dataset.real_fire) == (4, "none")


def test_a_mesh_burns_along_its_length_even_if_the_cache_is_lost(bpy, stage):
    beam = stage.slab((0.3, 0, 0.5), (0.8, 0.1, 0.05))
    stage.settings.grid = 48
    bpy.ops.flamesynth.add_flame(from_mesh=True)
    flame = bpy.context.object
    assert flame.parent == beam
    stage.settings.spec.premixing = 1
    bpy.ops.flamesynth.update_flame()
    shutil.rmtree(Path(flame.data.filepath).parent)
    image, mask = stage.render()
    left, top, right, _ = bounding_box(mask)
    # The beam runs from column 33 to 81, and its top is at row 55.
    assert left == pytest.approx(33, abs=8) and right == pytest.approx(81, abs=8) and top < 52
    assert image[mask][:, 2].mean() > image[mask][:, 0].mean()


def test_what_is_missing_is_reported(bpy, settings):
    with pytest.raises(RuntimeError, match="no camera"):
        bpy.ops.flamesynth.render_in_scene()
    with pytest.raises(RuntimeError, match="Select the mesh"):
        bpy.ops.flamesynth.add_flame(from_mesh=True)
    bpy.ops.object.camera_add()
    bpy.context.scene.camera = bpy.context.object
    with pytest.raises(RuntimeError, match="no flame"):
        bpy.ops.flamesynth.render_in_scene()
