"""The Cycles engine for library clips: a fire alone, seen by the direct engine's camera."""

from collections.abc import Iterator
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from synth_backend.flames.fire import Fire
from synth_backend.flames.vdb import write_vdb

from .linear import render_linear, set_up_cycles
from .material import new_volume

SAMPLES = 1  # rays go through pixel centres and never scatter, so more would only repeat it
# Before version 5, Cycles draws each voxel half a voxel further along than OpenVDB says.
_SAMPLING_OFFSET = 0.5 if bpy.app.version < (5, 0) else 0.0


def draw_with_cycles(fire: Fire, frames: int, scratch: Path) -> Iterator[np.ndarray]:
    """The layers of the fire's next `frames` frames. It empties the open file first."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene, view = bpy.context.scene, fire.view
    set_up_cycles(scene, view.size)
    scene.render.film_transparent = True
    scene.cycles.samples = SAMPLES
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.cycles.filter_width = 0.01  # like the direct engine, one ray through each centre
    scene.cycles.max_bounces = 0

    lens = bpy.data.cameras.new("Camera")
    lens.sensor_fit = "HORIZONTAL"
    lens.sensor_width = 36 * min(1, view.size[0] / view.focal)
    lens.lens = lens.sensor_width * view.focal / view.size[0]
    # Lengths are in flame heights, because Cycles loses precision on voxels the size of a candle's.
    unit = fire.domain.flame_height
    away = float(np.linalg.norm(view.position)) / unit
    lens.clip_start, lens.clip_end = away / 100, away * 10
    scene.camera = bpy.data.objects.new("Camera", lens)
    pose = np.eye(4)
    pose[:3] = np.column_stack([*(view.axes * [[1], [1], [-1]]), view.position / unit])
    scene.camera.matrix_world = Matrix(pose.tolist())

    flame = bpy.data.objects.new("Flame", new_volume(fire.radiance, 1, packed=True))
    for item in (scene.camera, flame):
        scene.collection.objects.link(item)
    for index, volume in enumerate(fire.volumes(frames)):
        path = scratch / f"frame-{index}.vdb"  # a new name each time: Blender caches by name
        origin, pitch = fire.domain.voxel_layout(volume.refinement)
        write_vdb(
            path, volume, (origin - _SAMPLING_OFFSET * pitch) / unit, pitch / unit, packed=True
        )
        flame.data.filepath = str(path)
        yield render_linear(scene, scratch)
        path.unlink()
