"""Scenes as people make them. One timeline holds many cases, since each job starts a Blender."""

import cv2
import numpy as np
import pytest
from helpers import iou, manifest

from synth_backend.flames.layers import bounding_box

PLACES = (-5, -3, -1, 1, 3, 5)  # each in the middle of a sixth of the wide view


@pytest.fixture
def wide(bpy, stage):
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = 144, 48
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 12
    stage.settings.grid, stage.settings.frames = 24, 1
    return stage


def burning(stage, index):
    """The places that burn in a picture, having checked that each is one instance of its own."""
    (image, _), instances = stage.sample(index), stage.instances(index)
    bright, found = image.max(axis=2) > 108, {}
    for place, lit, numbers in zip(
        PLACES, np.hsplit(bright, 6), np.hsplit(instances, 6), strict=True
    ):
        if lit.any() or numbers.any():
            assert iou(lit, numbers > 0) > 0.6, f"the mask at {place} is not the flame"
            (found[place],) = np.unique(numbers[numbers > 0])
    assert sorted(found.values()) == list(range(1, len(found) + 1))
    return list(found)


def keyed(owner, name, *values):
    for frame, value in enumerate(values, start=1):
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def grouped(bpy, *items):
    """A collection that is in no scene, with the objects moved into it."""
    group = bpy.data.collections.new("Group")
    for item in items:
        for other in item.users_collection:
            other.objects.unlink(item)
        group.objects.link(item)
    return group


def added(bpy, data=None, x=0):
    item = bpy.data.objects.new("Added", data)
    item.location.x = x
    bpy.context.scene.collection.objects.link(item)
    return item


def instancer(bpy, group, x):
    item = added(bpy, x=x)
    item.instance_type, item.instance_collection = "COLLECTION", group
    return item


def points(bpy, *places):
    mesh = bpy.data.meshes.new("Points")
    mesh.from_pydata([(x, 0, 0) for x in places], [], [])
    return added(bpy, mesh)


def scatter(bpy, flame, *places):
    """Geometry nodes put the flame's volume, not its object, on points."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("GeometryNodeObjectInfo", "GeometryNodeInstanceOnPoints")
    first, source, put, last = map(tree.nodes.new, ("NodeGroupInput", *kinds, "NodeGroupOutput"))
    source.inputs["Object"].default_value = flame
    tree.links.new(first.outputs[0], put.inputs["Points"])
    tree.links.new(source.outputs["Geometry"], put.inputs["Instance"])
    tree.links.new(put.outputs[0], last.inputs[0])
    modifier = points(bpy, *places).modifiers.new("Scatter", "NODES")
    modifier.node_group, modifier.show_viewport = tree, False


def test_labels_and_twins_follow_what_each_frame_shows(bpy, wide):
    scene = bpy.context.scene
    late, driven, fading, unseen, shelved, excluded = map(wide.flame, PLACES)
    keyed(late, "hide_render", True, False, False)
    driven.driver_add("hide_render").driver.expression = "frame != 2"
    dial = fading.active_material.node_tree.nodes["Brightness"].outputs[0]
    keyed(dial, "default_value", 0, 0, 3)
    keyed(unseen, "hide_render", True, False, True)
    unseen.hide_viewport = True
    hidden, left_out = grouped(bpy, shelved), grouped(bpy, excluded)
    for group in (hidden, left_out):
        scene.collection.children.link(group)
    hidden.hide_render = True
    bpy.context.view_layer.layer_collection.children[left_out.name].exclude = True
    keyed(scene.cycles, "film_exposure", 1, 1.1, 0.9)
    scene.frame_set(1)
    wide.settings.pictures, wide.settings.fire_free, wide.settings.vary_seed = 3, True, True
    wide.render()
    assert [burning(wide, index) for index in (0, 2, 4)] == [[], [-5, -3, 1], [-5, -1]]
    assert not any(wide.sample(index)[0].any() for index in (1, 3, 5))


def test_each_instance_is_labelled_alone_and_leaves_the_twin(bpy, wide, tmp_path):
    scene, flame = bpy.context.scene, wide.flame()
    group = grouped(bpy, flame)
    scene.collection.children.link(group)
    flame.location.x = group.instance_offset.x = -5  # the source is in the picture too
    nest = grouped(bpy, instancer(bpy, group, 0))
    instancer(bpy, nest, -3)
    turned = instancer(bpy, nest, -1)
    turned.rotation_euler.z, turned.scale = 2, (0.9, 0.9, 0.9)
    scatter(bpy, flame, 1)
    child = wide.flame()
    child.parent = points(bpy, 3)
    child.parent.instance_type = "VERTS"

    asset = grouped(bpy, wide.flame())
    bpy.data.libraries.write(str(tmp_path / "asset.blend"), {asset})
    with bpy.data.libraries.load(str(tmp_path / "asset.blend"), link=True) as (_, linked):
        linked.collections = [asset.name]
    instancer(bpy, linked.collections[0], 5)

    wide.settings.fire_free = True
    wide.render()
    assert burning(wide, 0) == list(PLACES)
    assert not wide.sample(1)[0].any()


@pytest.mark.parametrize("varied", [False, True])
def test_the_manifest_has_the_camera_that_took_the_picture(bpy, stage, varied):
    scene, stage.settings.frames = bpy.context.scene, 1
    scene.render.resolution_x = scene.render.resolution_y = 48
    stage.flame()
    stage.slab((0.9, 0, 1.2), (0.08, 0.08, 0.08), "Emission", Color=(0, 1, 0, 1))
    bpy.ops.object.camera_add(location=(0, 7, 0.8), rotation=(np.pi / 2, 0, np.pi))
    cameras = scene.camera, bpy.context.object
    cameras[1].data.lens = 70
    for frame, camera in enumerate(cameras, start=1):
        scene.timeline_markers.new("Shot", frame=frame).camera = camera
    stage.settings.pictures, stage.settings.vary_camera = 2, varied
    stage.render()
    for index, (row, camera) in enumerate(zip(manifest(stage.folder), cameras, strict=True)):
        pose = np.array(row["camera"])
        assert np.allclose(pose, camera.matrix_world, atol=1e-4) != varied
        assert pose[1, 3] * camera.location.y > 0
        x, y, z, _ = np.linalg.inv(pose) @ (0.9, 0, 1.2, 1)
        expected = 24 + np.array([-x, y]) / z * 48 * camera.data.lens / 36
        image = stage.sample(index)[0]
        left, top, right, bottom = bounding_box((image[..., 1] > 150) & (image[..., 0] < 50))
        assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx(expected, abs=1.5)


def test_fog_and_gauze_leave_no_holes(bpy, stage):
    scene, stage.settings.frames = bpy.context.scene, 1
    scene.render.resolution_x = scene.render.resolution_y = 48
    stage.flame()
    scene.world = bpy.data.worlds.new("Fog")
    if scene.world.node_tree is None:
        scene.world.use_nodes = True
    air = scene.world.node_tree
    fog = air.nodes.new("ShaderNodeVolumeScatter")
    air.links.new(fog.outputs[0], air.nodes["World Output"].inputs["Volume"])
    keyed(fog.inputs["Density"], "default_value", 0, 0.4, 0, 0, 3)

    bank = stage.slab((0, -2, 1), (2, 0.5, 2), "BsdfTransparent")
    tree = bank.active_material.node_tree
    mist = tree.nodes.new("ShaderNodeVolumePrincipled")
    tree.links.new(mist.outputs[0], tree.nodes["Material Output"].inputs["Volume"])
    keyed(mist.inputs["Density"], "default_value", 0, 0, 1.8, 0, 0)
    bpy.ops.mesh.primitive_plane_add(location=(0, -3, 1), rotation=(np.pi / 2, 0, 0))
    gauze = bpy.context.object
    gauze.data.materials.append(bpy.data.materials.new("Gauze"))
    if gauze.active_material.node_tree is None:
        gauze.active_material.use_nodes = True
    alpha = gauze.active_material.node_tree.nodes["Principled BSDF"].inputs["Alpha"]
    keyed(alpha, "default_value", 0, 0, 0, 0.83, 0)

    scene.frame_set(1)
    stage.settings.pictures = 5
    _, clear = stage.render()
    core = cv2.erode(clear.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    assert core.sum() > 30
    for index in (1, 2, 3):  # a sixth of the light gets through
        mask = stage.sample(index)[1]
        assert mask[core].all() and (mask & ~clear).sum() <= 2
    assert not stage.sample(4)[1].any()


def test_flames_keep_their_size_in_metres(bpy, wide):
    from blender_addon.baked import SceneFlame

    def pair(metre):
        wide.flame(-3 * metre)
        wide.slab((3 * metre, 0, 0), np.array([0.5, 0.2, 0.05]) * metre)
        bpy.ops.flamesynth.add_flame(from_mesh=True)
        return bpy.context.object

    scene = bpy.context.scene
    scene.unit_settings.system, scene.unit_settings.scale_length = "NONE", 0.5  # which is ignored
    in_metres = SceneFlame.of(pair(1)).surface
    image, mask = wide.render()
    bpy.data.batch_remove([item for item in scene.objects if item != scene.camera])
    scene.unit_settings.system, scene.unit_settings.scale_length = "METRIC", 0.001
    scene.camera.location *= 1000
    scene.camera.data.ortho_scale, scene.camera.data.clip_end = 12_000, 10_000
    assert SceneFlame.of(pair(1000)).surface.diameter == pytest.approx(in_metres.diameter, 0.01)
    small, small_mask = wide.render()
    assert iou(mask, small_mask) > 0.85
    assert small[small_mask].mean() == pytest.approx(image[mask].mean(), rel=0.05)


def test_persistent_data_is_not_used(bpy):
    from blender_addon.linear import set_up_cycles

    bpy.context.scene.render.use_persistent_data = True
    set_up_cycles(bpy.context.scene, (8, 8))
    assert not bpy.context.scene.render.use_persistent_data


def test_a_flame_that_never_renders_is_reported(bpy, stage):
    stage.flame().hide_render = True
    with pytest.raises(RuntimeError, match="no flame that renders in frames 1 to 1"):
        stage.render()
    assert not stage.folder.exists()


def test_a_wide_working_space_changes_no_colour(bpy, stage):
    if bpy.app.version < (5, 0):
        pytest.skip("working spaces came with Blender 5")
    stage.settings.brightness = 0.7
    flame = stage.flame()
    image, mask = stage.render()
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)
    converted = stage.render()
    bpy.data.objects.remove(flame)
    stage.flame()
    for other, other_mask in (converted, stage.render()):
        assert iou(mask, other_mask) > 0.97
        assert other[mask].mean(axis=0) == pytest.approx(image[mask].mean(axis=0), abs=2)
