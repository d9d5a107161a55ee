"""Flame specs, the combustion solver, the direct renderer and clip storage."""
