"""What a render of the current frame holds, as Blender itself works it out.

Keyframes, drivers, hidden collections, instancers and camera markers all have a say, and the
viewport's answer is not the render's. Only a render engine is given the render's, so we act as one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import bpy

from synth_backend.errors import InputError

from .baked import is_flame
from .material import BRIGHTNESS, is_flame_material

Value = TypeVar("Value")

_ENGINE = "FLAMESYNTH_STAGE"


@dataclass(frozen=True)
class Blaze:
    """One appearance of a flame object: itself, or one of its instances."""

    flame: Any  # the object
    matrix: Any  # from the flame's space to the world
    brightness: float


@dataclass(frozen=True)
class Stage:
    blazes: list[Blaze]
    camera: Any  # its matrix in the world
    film: float  # Cycles' exposure, which a render already holds
    exposure: float  # colour management's, as a factor


def staged(scene: Any, flames: list[Any]) -> Stage:
    """The current frame's stage. No two of the `flames` may share a material."""
    owners = {flame.active_material: flame for flame in flames if flame.active_material}

    def read(depsgraph: Any) -> Stage:
        seen = depsgraph.scene_eval
        exposures = seen.cycles.film_exposure, 2**seen.view_settings.exposure
        return Stage([*_blazes(depsgraph, owners)], seen.camera.matrix_world.copy(), *exposures)

    return as_rendered(scene, read)


def as_rendered(scene: Any, read: Callable[[Any], Value]) -> Value:
    """What `read` finds in the dependency graph of a render."""
    found: list[Value] = []
    errors: list[Exception] = []

    class Engine(bpy.types.RenderEngine):
        bl_idname, bl_label = _ENGINE, "Stage"

        def render(self, depsgraph: Any) -> None:
            try:
                found.append(read(depsgraph))
            except Exception as error:  # Blender would only print it
                errors.append(error)

    bpy.utils.register_class(Engine)
    with changed(scene.render, {"engine": _ENGINE}):
        bpy.ops.render.render(scene=scene.name)
    bpy.utils.unregister_class(Engine)
    if errors:
        raise errors[0]
    return found[0]


def _blazes(depsgraph: Any, owners: dict[Any, Any]) -> Iterator[Blaze]:
    for instance in depsgraph.object_instances:
        item = instance.object
        if item.type != "VOLUME" or not instance.show_self:
            continue
        # Geometry nodes pass on a flame's volume without its object, but with its material.
        material: Any = next((slot.material for slot in item.material_slots), None)
        if is_flame_material(material) and material.original in owners:
            yield Blaze(
                owners[material.original],
                instance.matrix_world.copy(),
                material.node_tree.nodes[BRIGHTNESS].outputs[0].default_value,
            )
        elif is_flame(item.original):
            raise InputError(
                f"{item.name} has lost its flame material; select it and Update Flame."
            )


@contextmanager
def changed(owner: Any, values: dict[str, Any]) -> Iterator[None]:
    """Give properties other values for a while."""
    before = {name: getattr(owner, name) for name in values}
    for name, value in values.items():
        setattr(owner, name, value)
    yield
    for name, value in before.items():
        setattr(owner, name, value)
