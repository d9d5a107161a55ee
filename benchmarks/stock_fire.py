"""Blender's own Quick Smoke fire, baked and rendered. `speed` runs this inside Blender."""

import os
import sys

import bpy

folder, (frames, grid, side) = sys.argv[-4], map(int, sys.argv[-3:])
os.chdir(folder)  # Mantaflow leaves a noise tile in the working folder
scene = bpy.context.scene
bpy.context.object.scale = (0.5, 0.5, 0.5)
bpy.ops.object.quick_smoke(style="FIRE")
domain = bpy.context.object.modifiers["Fluid"].domain_settings
domain.resolution_max, domain.cache_type, domain.cache_directory = grid, "ALL", f"{folder}/cache"
domain.cache_frame_end = scene.frame_end = frames
bpy.ops.fluid.bake_all()

scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
scene.render.resolution_x = scene.render.resolution_y = side
scene.render.filepath = f"{folder}/frames/"
bpy.ops.render.render(animation=True)
