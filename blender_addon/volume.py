"""A simulated fire as a Blender volume."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from synth_backend.datasets.files import atomic
from synth_backend.flames.detail import FULL, Volume
from synth_backend.flames.domain import Domain
from synth_backend.flames.radiance import Radiance

from .material import GRIDS, flame_material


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
    with atomic(path) as partial:
        vdb.write(str(partial), grids=grids)


def new_volume(radiance: Radiance, flame_height: float, brightness: float = 1.0) -> Any:
    """Volume data with the flame's material, and no file yet."""
    data = bpy.data.volumes.new("Flame")
    data.materials.append(flame_material(radiance, flame_height, brightness))
    data.render.space = "OBJECT"  # so that a scaled flame keeps its look
    data.render.clipping = 0
    data.display.density = 8 / flame_height
    return data
