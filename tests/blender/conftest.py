"""These tests need the bpy wheel, and nothing of torch."""

import numpy as np
import pytest

import blender_addon
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image


@pytest.fixture(scope="session")
def registered(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLENDER_USER_RESOURCES", str(tmp_path_factory.mktemp("blender")))
        module = pytest.importorskip("bpy")
        blender_addon.register()
        yield module
        blender_addon.unregister()


@pytest.fixture
def bpy(registered):
    registered.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return registered


@pytest.fixture
def settings(bpy, tmp_path):
    """The panel, set for small and quick work."""
    settings = bpy.context.scene.flamesynth
    settings.grid, settings.frames, settings.samples, settings.size = 32, 2, 4, (64, 64)
    settings.library = str(tmp_path / "flames")
    settings.scene_folder = str(tmp_path / "scene")
    settings.paste_folder = str(tmp_path / "pasted")
    return settings


class Stage:
    """A dark floor, and a camera that looks along +Y at the origin, where flames go."""

    def __init__(self, bpy, settings, folder):
        self.bpy, self.settings, self.folder = bpy, settings, folder
        scene = bpy.context.scene
        scene.render.resolution_x, scene.render.resolution_y = 96, 96
        scene.cycles.use_denoising = False
        bpy.ops.object.camera_add(location=(0, -4.5, 0.8), rotation=(np.pi / 2, 0, 0))
        scene.camera = bpy.context.object

    def flame(self, x=0.0):
        self.bpy.context.scene.cursor.location = (x, 0, 0)
        assert self.bpy.ops.flamesynth.add_flame() == {"FINISHED"}
        return self.bpy.context.object

    def slab(self, location, scale, shader=None, **inputs):
        self.bpy.ops.mesh.primitive_cube_add(location=location, scale=scale)
        if shader:
            material = self.bpy.data.materials.new("Test")
            if material.node_tree is None:
                material.use_nodes = True
            tree = material.node_tree
            node = tree.nodes.new(f"ShaderNode{shader}")
            for name, value in inputs.items():
                node.inputs[name].default_value = value
            tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])
            self.bpy.context.object.data.materials.append(material)
        return self.bpy.context.object

    def render(self):
        """The first picture and its mask."""
        self.settings.overwrite_scene = True
        assert self.bpy.ops.flamesynth.render_in_scene() == {"FINISHED"}
        return self.sample(0)

    def sample(self, index):
        name = f"{index:07d}.png"
        return read_image(self.folder / "images" / name), read_mask(self.folder / "masks" / name)

    def instances(self, index):
        return read_image(self.folder / "instances" / f"{index:07d}.png")[..., 0]


@pytest.fixture
def stage(bpy, settings, tmp_path):
    return Stage(bpy, settings, tmp_path / "scene")
