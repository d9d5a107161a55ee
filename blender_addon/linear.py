"""Rendering a scene with Cycles into an array of linear light."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Color

from .devices import use_named_gpus


def set_up_cycles(scene: Any, size: tuple[int, int]) -> None:
    """Make `scene` render whole, undithered float pictures of `size`. Only workers call this."""
    render = scene.render
    render.engine = "CYCLES"
    render.resolution_x, render.resolution_y = size
    render.resolution_percentage = 100
    render.dither_intensity = 0
    render.use_border = render.use_compositing = render.use_sequencer = False
    render.use_multiview = render.use_stamp = render.use_single_layer = False
    render.use_persistent_data = False  # with it, a changed volume shader takes seconds to load
    if hasattr(render.image_settings, "media_type"):
        render.image_settings.media_type = "IMAGE"
    render.image_settings.file_format = "OPEN_EXR"
    render.image_settings.color_mode = "RGBA"
    render.image_settings.color_depth = "32"
    render.image_settings.exr_codec = "NONE"
    render.image_settings.color_management = "FOLLOW_SCENE"
    if hasattr(scene.cycles, "volume_biased"):
        scene.cycles.volume_biased = True  # ray marching: far less noise in thin sheets
    scene.cycles.device = "GPU" if use_named_gpus() else "CPU"


def render_linear(scene: Any, scratch: Path) -> np.ndarray:
    """(H, W, 4) float32 premultiplied linear RGBA of the current frame, in sRGB's primaries."""
    bpy.ops.render.render(scene=scene.name)
    path = scratch / "render.exr"
    bpy.data.images["Render Result"].save_render(str(path), scene=scene)
    image = bpy.data.images.load(str(path))
    image.colorspace_settings.is_data = True
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(image)
    # From Blender 5 on, a file may work in wider primaries, such as ACEScg's.
    primaries = [Color(each).from_scene_linear_to_rec709_linear() for each in np.eye(3)]
    if not np.allclose(primaries, np.eye(3), atol=1e-3):
        pixels[..., :3] = pixels[..., :3] @ np.array(primaries, np.float32)
    return np.ascontiguousarray(np.maximum(pixels[::-1], 0))
