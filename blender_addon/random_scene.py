"""Random places for a fire: rooms, yards and open country, with a camera that looks at them."""

import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix

from .material import add_node, empty_tree

KINDS = ("place", "room", "yard")
_FAR = 400.0  # metres: the ground's edge
_INDOORS = ("interior", "studio")  # panoramas in which not all below the horizon is ground
_PROPS = ("cube", "cube", "cube", "cylinder", "ico_sphere", "cone")


class RandomScene:
    """Builds itself in the open, empty file. `textures` is (N, S, S, 3) float32 linear albedo.

    A `place` is one of Blender's panoramas, with its lower half projected onto a real floor.
    """

    def __init__(self, rng: np.random.Generator, textures: np.ndarray) -> None:
        self._rng, self._textures, self.scene = rng, textures, bpy.context.scene
        self.kind = KINDS[rng.integers(len(KINDS))]
        worlds = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
        outdoors = [path for path in sorted(worlds.glob("*.exr")) if path.stem not in _INDOORS]
        self._panorama = bpy.data.images.load(str(outdoors[rng.integers(len(outdoors))]))
        self._turn = rng.uniform(0, 2 * math.pi)
        self._eye = rng.uniform(1.2, 2.6 if self.kind == "room" else 4.5)
        self._add_camera()
        self._add_world()
        self._add_floor()
        if self.kind == "room":
            self._add_room()
        elif self.kind == "yard":
            self._add_skyline()
        for _ in range(rng.integers(4) if self.kind == "place" else rng.integers(2, 10)):
            self._add_prop()

    def _add_camera(self) -> None:
        lens = bpy.data.cameras.new("Camera")
        lens.angle, lens.clip_end = math.radians(self._rng.uniform(45, 85)), 3 * _FAR
        # The horizon falls anywhere from above the picture to near its foot.
        pitch = math.atan(self._rng.uniform(-1.3, 0.65) * math.tan(lens.angle / 2))
        camera = self.scene.camera = bpy.data.objects.new("Camera", lens)
        turned = Euler((math.pi / 2 + pitch, self._rng.normal(0, 0.03), 0)).to_matrix().to_4x4()
        camera.matrix_world = Matrix.Translation((0, 0, self._eye)) @ turned
        self.scene.collection.objects.link(camera)

    def _look_up(self, tree: Any, direction: Any) -> Any:
        turned = add_node(tree, "Mapping", {0: direction, "Rotation": (0, 0, self._turn)})
        return add_node(
            tree, "TexEnvironment", {0: turned.outputs[0]}, image=self._panorama
        ).outputs[0]

    def _add_world(self) -> None:
        rng, world = self._rng, bpy.data.worlds.new("World")
        self.scene.world, tree = world, empty_tree(world)
        world.cycles.sampling_method, world.cycles.sample_map_resolution = "MANUAL", 64
        direction = add_node(tree, "TexCoord", {}).outputs["Generated"]
        if self.kind != "yard" or rng.random() < 0.25:
            colour = self._look_up(tree, direction)
        else:
            up = add_node(tree, "SeparateXYZ", {0: direction}).outputs["Z"]
            low = (1, *rng.uniform((0.35, 0.1), 1)) if rng.random() < 0.3 else (0.7, 0.85, 1)
            high = np.array([0.15, 0.35, 1]) ** rng.uniform(0.1, 1.4) * rng.uniform(0.5, 1)
            rise = add_node(tree, "MapRange", {0: up, 2: rng.uniform(0.15, 0.7)}).outputs[0]
            clear = add_node(tree, "MixRGB", {0: rise, 1: (*low, 1), 2: (*high, 1)}).outputs[0]
            flat = add_node(tree, "Mapping", {0: direction, "Scale": (1, 1, rng.uniform(2, 5))})
            billows = {
                0: flat.outputs[0],
                "Scale": rng.uniform(1.5, 5),
                "Detail": 5,
                "Roughness": 0.6,
            }
            noise, start = add_node(tree, "TexNoise", billows).outputs[0], rng.uniform(0.3, 0.65)
            cover = add_node(tree, "MapRange", {0: noise, 1: start, 2: start + 0.2}).outputs[0]
            cloud = (*[rng.uniform(0.25, 1.3)] * 3, 1)
            colour = add_node(tree, "MixRGB", {0: cover, 1: clear, 2: cloud}).outputs[0]
            if rng.random() < 0.6:
                sun = add_light(self.scene, "SUN", (0, 0, 9), rng.uniform(1, 5))
                sun.rotation_euler = (rng.uniform(0, 1.3), 0, rng.uniform(0, 2 * math.pi))
        sky = add_node(tree, "Background", {0: colour})
        add_node(tree, "OutputWorld", {0: sky.outputs[0]})

    def _add_floor(self) -> None:
        rng, finish = self._rng, self._rng.random()
        roughness = rng.uniform(0.05, 0.25) if finish < 0.25 else rng.uniform(0.3, 1)  # wet, or dry
        floor = self._add_mesh("plane", (0, 0, 0), (_FAR, _FAR, 1), roughness)
        if self.kind == "place":
            tree = floor.active_material.node_tree
            where = add_node(tree, "NewGeometry", {}).outputs["Position"]
            seen = add_node(tree, "VectorMath", {0: where, 1: (0, 0, -self._eye)}).outputs[0]
            # Albedo is the photographed light over what a white floor would give back.
            pixels = np.empty((2, len(self._panorama.pixels) // 8, 4), np.float32)
            self._panorama.pixels.foreach_get(pixels.ravel())
            share = (*[1 / np.minimum(pixels[1, :, :3], 20).mean()] * 3, 1)  # rows run upwards
            shares = {0: 1, 1: self._look_up(tree, seen), 2: share}
            albedo = add_node(tree, "MixRGB", shares, blend_type="MULTIPLY", use_clamp=True)
            tree.links.new(albedo.outputs[0], tree.nodes["Surface"].inputs["Base Color"])

    def _add_room(self) -> None:
        rng = self._rng
        half, high = rng.uniform(2.5, 8, 2), self._eye + rng.uniform(0.6, 3)
        centre = (*(rng.uniform((-0.5, 0.4), (0.5, 0.8)) * half), high / 2 - 0.05)
        room = self._add_mesh("cube", centre, (*half, high / 2 + 0.05), rng.uniform(0.4, 1))
        room.rotation_euler.z = rng.uniform(-0.2, 0.2)
        for _ in range(rng.integers(1, 4)):
            place = (*(centre[:2] + rng.uniform(-0.7, 0.7, 2) * half), high - 0.5)
            add_light(
                self.scene, "POINT", place, 300, rng.uniform(0.75, 1, 3)
            ).data.shadow_soft_size = 0.2

    def _add_skyline(self) -> None:
        rng = self._rng
        for _ in range(rng.integers(9)):
            away, shape = rng.uniform(9, 70), rng.choice(("cube", "cube", "ico_sphere", "cone"))
            size = rng.uniform((1.5, 1.5, 1.5), (5, 5, 5)) * (away / 20) ** 0.6
            place = (rng.uniform(-0.9, 0.9) * away, away + size[1], size[2] * rng.uniform(0.3, 1))
            self._add_mesh(shape, place, size, rng.uniform(0.4, 1))

    def _add_prop(self) -> None:
        rng = self._rng
        away, size = rng.uniform(3, 12), np.exp(rng.uniform(-1.7, 0.1, 3))
        place = (rng.uniform(-0.7, 0.7) * away, away, size[2])
        prop = self._add_mesh(rng.choice(_PROPS), place, size, rng.uniform(0.2, 1))
        prop.rotation_euler.z = rng.uniform(0, math.pi)

    def _add_mesh(self, shape: str, place: Any, size: Any, roughness: float) -> Any:
        rng = self._rng
        getattr(bpy.ops.mesh, f"primitive_{shape}_add")(location=place)
        item, material = bpy.context.object, bpy.data.materials.new("Surface")
        item.scale, tree = size, empty_tree(material)
        item.data.materials.append(material)
        albedo = self._textures[rng.integers(len(self._textures))]
        # From a whole photograph to nearly plain paint, and from dark to light.
        albedo = albedo ** rng.uniform(0.25, 1.1) * rng.uniform(0.75, 1, 3)
        albedo = np.minimum(albedo * math.exp(rng.uniform(-2.4, -0.6)) / albedo.mean(), 0.9)
        where = add_node(tree, "NewGeometry", {}).outputs["Position"]
        spread = {
            0: where,
            "Scale": [math.exp(rng.uniform(-2.2, 0))] * 3,
            "Rotation": (0, 0, self._turn),
        }
        texture = add_node(
            tree,
            "TexImage",
            {0: add_node(tree, "Mapping", spread).outputs[0]},
            image=float_image(albedo),
            projection="BOX",
            extension="MIRROR",
        )
        finish = {"Base Color": texture.outputs[0], "Roughness": roughness}
        surface = add_node(tree, "BsdfPrincipled", finish, name="Surface")
        add_node(tree, "OutputMaterial", {0: surface.outputs[0]})
        return item


def add_light(scene: Any, kind: str, place: Any, energy: float, colour: Any = (1, 1, 1)) -> Any:
    light = bpy.data.objects.new("Light", bpy.data.lights.new("Light", kind))
    light.location, light.data.energy, light.data.color = place, energy, colour
    scene.collection.objects.link(light)
    return light


def float_image(rgb: np.ndarray) -> Any:
    """A Blender image of (H, W, 3) linear values."""
    image = bpy.data.images.new("Picture", rgb.shape[1], rgb.shape[0], float_buffer=True)
    image.pixels.foreach_set(np.dstack([rgb, np.ones(rgb.shape[:2])])[::-1].astype("f").ravel())
    return image
