"""Everything in flamesynth that imports bpy. This folder is also the Blender extension."""
