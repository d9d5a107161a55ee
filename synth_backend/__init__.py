"""Flames, composites and datasets: everything in flamesynth that needs no Blender."""

__version__ = "0.3.0"
