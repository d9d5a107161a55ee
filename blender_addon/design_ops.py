"""Operators that change and show the flame's design."""

from pathlib import Path
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy_extras.io_utils import ExportHelper, ImportHelper

from synth_backend.errors import InputError
from synth_backend.flames.presets import load_spec, random_spec, save_spec
from synth_backend.limits import MAX_SEED

from .jobs import JobOperator, Reporting
from .paths import resolved

PREVIEW = "Flame Preview"  # the image's name
_TOML_ONLY = {"filter_glob": bpy.props.StringProperty(default="*.toml", options={"HIDDEN"})}


class Randomise(bpy.types.Operator):
    """Fill every field with the random fire that the seed gives"""

    bl_idname, bl_label = "flamesynth.randomise", "Randomise"
    bl_options: ClassVar = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        settings = context.scene.flamesynth
        settings.spec.set_spec(random_spec(settings.random_seed))
        settings.random_seed = (settings.random_seed + 1) % (MAX_SEED + 1)
        return {"FINISHED"}


class LoadSpec(Reporting, ImportHelper, bpy.types.Operator):
    """Read the flame's fields from a TOML file"""

    bl_idname, bl_label = "flamesynth.load_spec", "Load Flame"
    bl_options: ClassVar = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        try:
            context.scene.flamesynth.spec.set_spec(load_spec(resolved(self.filepath, "The file")))
        except (InputError, OSError) as error:
            return self.fail(error)
        return {"FINISHED"}


class SaveSpec(Reporting, ExportHelper, bpy.types.Operator):
    """Write the flame's fields as a TOML file, which `flamesynth render` takes as its config"""

    bl_idname, bl_label, filename_ext = "flamesynth.save_spec", "Save Flame", ".toml"

    def execute(self, context: Any) -> set[str]:
        try:
            save_spec(context.scene.flamesynth.spec.get_spec(), resolved(self.filepath, "The file"))
        except (InputError, OSError) as error:
            return self.fail(error)
        return {"FINISHED"}


LoadSpec.__annotations__, SaveSpec.__annotations__ = dict(_TOML_ONLY), dict(_TOML_ONLY)


class Preview(JobOperator, bpy.types.Operator):
    """Show one frame of this flame, on a coarser grid. The first one compiles the solver"""

    bl_idname, bl_label = "flamesynth.preview", "Preview"

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any] | None:
        from .preview import kernels_compiled

        return None if kernels_compiled() else {"task": "compile"}

    def finish(self, context: Any, result: Any) -> None:
        from .preview import SIDE, preview_picture

        settings = context.scene.flamesynth
        pixels = np.ones((SIDE, SIDE, 4), np.float32)
        picture = preview_picture(settings.spec.get_spec(), settings.grid, settings.background)
        pixels[..., :3] = picture[::-1] / 255
        image = bpy.data.images.get(PREVIEW) or bpy.data.images.new(PREVIEW, SIDE, SIDE)
        image.pixels.foreach_set(pixels.ravel())
        image.pack()  # or Blender would ask to save it on exit
        icon = image.preview_ensure()
        icon.image_size = (SIDE, SIDE)
        icon.image_pixels_float.foreach_set(pixels.ravel())


CLASSES = (Randomise, LoadSpec, SaveSpec, Preview)
