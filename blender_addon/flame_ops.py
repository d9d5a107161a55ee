"""Operators that put flames in the scene."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import bpy
import numpy as np

from synth_backend.errors import InputError
from synth_backend.flames.sources import Surface

from .baked import SceneFlame, is_flame
from .jobs import JobOperator
from .paths import cache_folder


class _Baking(JobOperator):
    """Bakes the panel's flame in a worker."""

    def bake(self, context: Any, surface: Surface | None) -> dict[str, Any] | None:
        settings, render = context.scene.flamesynth, context.scene.render
        # On the timeline the fire burns in real time.
        rate = min(max(render.fps / render.fps_base, 1), 240)
        spec = replace(settings.spec.get_spec(), frame_rate=rate)
        # Through its text, so that it is exactly the flame that the worker and the file see.
        self.flame = SceneFlame.parse(
            SceneFlame(spec, settings.grid, settings.frames, surface).text()
        )
        job = {"task": "bake", "flame": self.flame.text(), "cache": str(cache_folder())}
        return None if self.flame.baked(cache_folder()) else job

    def volume(self, context: Any, start: int) -> Any:
        return self.flame.volume(cache_folder(), context.scene.flamesynth.brightness, start)


class AddFlame(_Baking, bpy.types.Operator):
    """Simulate this flame and add it to the scene"""

    bl_idname, bl_label = "flamesynth.add_flame", "Add Flame"
    bl_options: ClassVar = {"UNDO"}

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any] | None:
        self.place, self.fuel = context.scene.cursor.location.copy(), None
        if not self.from_mesh:
            return self.bake(context, None)
        mesh = context.active_object
        if not (mesh and mesh.type == "MESH" and mesh.select_get()):
            raise InputError("Select the mesh that is to burn.")
        self.place, self.fuel = mesh.matrix_world.translation.copy(), mesh.name
        return self.bake(context, Surface.of(_triangles(mesh, context) * _unit(context.scene)))

    def finish(self, context: Any, result: Any) -> None:
        flame = bpy.data.objects.new("Flame", self.volume(context, context.scene.frame_start))
        context.collection.objects.link(flame)
        flame.location, flame.scale = self.place, [1 / _unit(context.scene)] * 3
        if fuel := context.scene.objects.get(self.fuel or ""):
            flame.parent = fuel
            flame.matrix_parent_inverse = fuel.matrix_world.inverted_safe()
        if context.mode == "OBJECT":
            for item in context.selected_objects:
                item.select_set(False)
            flame.select_set(True)
            context.view_layer.objects.active = flame


AddFlame.__annotations__ = {
    "from_mesh": bpy.props.BoolProperty(
        name="From Mesh",
        description="Burn from the selected mesh's surface, not at the 3D cursor",
        options={"SKIP_SAVE"},
    )
}


class UpdateFlame(_Baking, bpy.types.Operator):
    """Simulate the active flame again with the panel's settings"""

    bl_idname, bl_label = "flamesynth.update_flame", "Update Flame"
    bl_options: ClassVar = {"UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and is_flame(context.active_object)

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any] | None:
        self.target = context.active_object.name
        return self.bake(context, SceneFlame.of(context.active_object).surface)

    def finish(self, context: Any, result: Any) -> None:
        flame = context.scene.objects.get(self.target)
        if not is_flame(flame):
            raise InputError(f"{self.target} is no longer in the scene.")
        flame.data = self.volume(context, flame.data.frame_start)


def _unit(scene: Any) -> float:
    """Metres in one of the scene's units. With no unit system, Blender ignores Unit Scale."""
    units = scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


def _triangles(item: Any, context: Any) -> np.ndarray:
    """(N, 3, 3) corners with modifiers applied, along the world's axes from the object's origin."""
    item.update_from_editmode()
    evaluated = item.evaluated_get(context.evaluated_depsgraph_get())
    mesh = evaluated.to_mesh()
    corners = np.empty(3 * len(mesh.loop_triangles), np.int32)
    points = np.empty(3 * len(mesh.vertices), np.float32)
    mesh.loop_triangles.foreach_get("vertices", corners)
    mesh.vertices.foreach_get("co", points)
    evaluated.to_mesh_clear()
    turned = points.reshape(-1, 3) @ np.array(item.matrix_world.to_3x3()).T
    return np.asarray(turned[corners].reshape(-1, 3, 3))


CLASSES = (AddFlame, UpdateFlame)
