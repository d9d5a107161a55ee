"""The flame's volume shader: the direct engine's transfer functions, as nodes."""

from typing import Any

import bpy
import numpy as np
from mathutils import Color

from synth_backend.flames.radiance import SHEET_FUEL, SHEET_WEIGHT, Radiance
from synth_backend.flames.vdb import GRIDS, PACKED

BRIGHTNESS, EXTINCTION = "Brightness", "Extinction"  # names of nodes that others look for


def add_node(tree: Any, kind: str, inputs: dict[Any, Any], **settings: Any) -> Any:
    """A shader node whose inputs are sockets or plain values."""
    made = tree.nodes.new(f"ShaderNode{kind}")
    made.location = (260 * (len(tree.nodes) // 3), -260 * (len(tree.nodes) % 3))
    for name, value in settings.items():
        setattr(made, name, value)
    for name, value in inputs.items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, made.inputs[name])
        else:
            made.inputs[name].default_value = value
    return made


def empty_tree(owner: Any) -> Any:
    """The node tree of a material or a world, with no nodes in it."""
    if owner.node_tree is None:  # from Blender 5 on, there always is one
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def times(tree: Any, value: Any, factor: Any, plus: Any = 0.0) -> Any:
    """The socket of `value * factor + plus`."""
    return add_node(tree, "Math", {0: value, 1: factor, 2: plus}, operation="MULTIPLY_ADD").outputs[
        0
    ]


def _flame_material(
    radiance: Radiance, flame_height: float, brightness: float, packed: bool
) -> Any:
    """A new material for a flame of this height in metres."""
    material = bpy.data.materials.new("Flame")
    tree = empty_tree(material)

    def ramp(source: Any, positions: np.ndarray, colours: np.ndarray) -> Any:
        made = add_node(tree, "ValToRGB", {0: source})
        stops = made.color_ramp.elements
        for position in positions[1:-1]:
            stops.new(position)
        for stop, colour in zip(stops, colours, strict=True):
            stop.color = (*colour, 1)
        return made.outputs["Color"]

    def grid(name: str) -> Any:
        return add_node(tree, "Attribute", {}, attribute_name=name).outputs

    if packed:
        fuel, heat, smoke = add_node(tree, "SeparateXYZ", {0: grid(PACKED)["Color"]}).outputs
    else:
        fuel, heat, smoke = (grid(name)[2] for name in GRIDS)
    sheet = ramp(fuel, SHEET_FUEL, np.repeat(SHEET_WEIGHT[:, None], 3, axis=1))
    peak = float(radiance.colours.max())
    colours = [Color(each).from_rec709_linear_to_scene_linear() for each in radiance.colours / peak]
    colour = ramp(heat, np.linspace(0, 1, len(colours)), np.array(colours))
    dial = add_node(tree, "Value", {}, name=BRIGHTNESS, label=BRIGHTNESS).outputs[0]
    dial.default_value = brightness
    strength = times(tree, sheet, times(tree, dial, peak / flame_height))
    emission = add_node(tree, "Emission", {"Color": colour, "Strength": strength})
    soot = times(tree, smoke, radiance.smoke_opacity / flame_height)
    density = times(tree, sheet, radiance.flame_opacity / flame_height, soot)
    density.node.name = EXTINCTION
    absorption = add_node(tree, "VolumeAbsorption", {"Color": (0, 0, 0, 1), "Density": density})
    both = add_node(tree, "AddShader", {0: emission.outputs[0], 1: absorption.outputs[0]})
    add_node(tree, "OutputMaterial", {"Volume": both.outputs[0]})
    return material


def is_flame_material(material: Any) -> bool:
    nodes = material.node_tree.nodes if material and material.node_tree else ()
    return BRIGHTNESS in nodes and EXTINCTION in nodes


def new_volume(
    radiance: Radiance, flame_height: float, brightness: float = 1.0, packed: bool = False
) -> Any:
    """Volume data with the flame's material, and no file yet."""
    data = bpy.data.volumes.new("Flame")
    data.materials.append(_flame_material(radiance, flame_height, brightness, packed))
    data.render.space = "OBJECT"  # so that a scaled flame keeps its look
    data.render.clipping = 0
    data.display.density = 8 / flame_height
    return data
