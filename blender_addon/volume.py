"""A simulated fire as a Blender volume: its OpenVDB files and its material."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from synth_backend.flames.detail import FULL, Volume
from synth_backend.flames.domain import Domain
from synth_backend.flames.radiance import SHEET_FUEL, SHEET_WEIGHT, Radiance

GRIDS = ("fuel", "heat", "smoke")  # the channels of a `Volume`


def write_vdb(path: Path, volume: Volume, domain: Domain) -> None:
    """Save one frame's voxels, placed in metres around the fire's base."""
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    vdb = import_module("openvdb" if find_spec("openvdb") else "pyopenvdb")
    n = volume.refinement
    pitch = domain.cell / n
    matrix = np.diag([pitch, pitch, pitch, 1.0])
    matrix[3, :3] = np.array(domain.origin) - domain.cell / 2  # Cycles puts index 0 at a corner
    occupied = np.argwhere(volume.contents) if volume.contents.any() else np.zeros((1, 3), int)
    low, high = occupied.min(axis=0) * n, (occupied.max(axis=0) + 1) * n
    block = volume.voxels[low[0] : high[0], low[1] : high[1], low[2] : high[2]]
    grids = []
    for channel, name in enumerate(GRIDS):
        grid = vdb.FloatGrid()
        grid.name, grid.transform = name, vdb.createLinearTransform(matrix.tolist())
        grid.saveFloatAsHalf = True
        values = np.ascontiguousarray(block[..., channel].T) * np.float32(1 / FULL)
        grid.copyFromArray(values, ijk=tuple(int(corner) for corner in low[::-1]))
        grids.append(grid)
    path.parent.mkdir(parents=True, exist_ok=True)
    vdb.write(str(path), grids=grids)


def flame_material(radiance: Radiance, flame_height: float) -> Any:
    """A volume shader with the same transfer functions as the direct engine."""
    material = bpy.data.materials.new("Flame")
    material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()

    def node(kind: str, inputs: dict[Any, Any], **settings: Any) -> Any:
        made = tree.nodes.new(f"ShaderNode{kind}")
        made.location = (220 * (len(tree.nodes) // 3), -260 * (len(tree.nodes) % 3))
        for name, value in settings.items():
            setattr(made, name, value)
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, made.inputs[name])
            else:
                made.inputs[name].default_value = value
        return made

    def ramp(source: Any, positions: np.ndarray, colours: np.ndarray) -> Any:
        made = node("ValToRGB", {0: source})
        stops = made.color_ramp.elements
        for position in positions[1:-1]:
            stops.new(position)
        for stop, colour in zip(stops, colours, strict=True):
            stop.color = (*colour, 1)
        return made.outputs["Color"]

    def times(value: Any, factor: float, plus: Any = 0.0) -> Any:
        return node("Math", {0: value, 1: factor, 2: plus}, operation="MULTIPLY_ADD").outputs[0]

    fuel, heat, smoke = (node("Attribute", {}, attribute_name=n).outputs[2] for n in GRIDS)
    sheet = ramp(fuel, SHEET_FUEL, np.repeat(SHEET_WEIGHT[:, None], 3, axis=1))
    peak = float(radiance.colours.max())
    colour = ramp(heat, np.linspace(0, 1, len(radiance.colours)), radiance.colours / peak)
    emission = node("Emission", {"Color": colour, "Strength": times(sheet, peak / flame_height)})
    smoke_density = times(smoke, radiance.smoke_opacity / flame_height)
    density = times(sheet, radiance.flame_opacity / flame_height, smoke_density)
    absorption = node("VolumeAbsorption", {"Color": (0, 0, 0, 1), "Density": density})
    both = node("AddShader", {0: emission.outputs[0], 1: absorption.outputs[0]})
    node("OutputMaterial", {"Volume": both.outputs[0]})
    return material


def new_flame_object(radiance: Radiance, domain: Domain) -> Any:
    """An unlinked volume object with the flame's material and no file yet."""
    data = bpy.data.volumes.new("Flame")
    data.materials.append(flame_material(radiance, domain.flame_cells * domain.cell))
    data.render.space = "OBJECT"  # so that a scaled flame keeps its look
    data.render.clipping = 0
    return bpy.data.objects.new("Flame", data)
