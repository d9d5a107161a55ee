"""Operators that write libraries and datasets."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import bpy

from synth_backend.errors import InputError

from .baked import is_flame
from .jobs import JobOperator, worker_command
from .paths import resolved, writable
from .props import plain


class RenderLibrary(JobOperator, bpy.types.Operator):
    """Write flame videos, frames, masks and HDR layers, as `flamesynth render` does"""

    bl_idname, bl_label = "flamesynth.render_library", "Render Library"
    overwrite_box = "overwrite_library"

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any]:
        settings = context.scene.flamesynth
        self.out = writable(settings.library, "Library Folder")
        same = ("clips", "frames", "grid", "engine", "background")
        return {
            "task": "library",
            "out": str(self.out),
            "spec": None if settings.varied else asdict(settings.spec.get_spec()),
            "seed": settings.spec.seed,
            "size": list(settings.size),
            "blender": worker_command(with_blender=True),
            **{name: getattr(settings, name) for name in same},
        }

    def finish(self, context: Any, result: Any) -> None:
        self.report({"INFO"}, f"Clips in {self.out}: {result}")


class RenderInScene(JobOperator, bpy.types.Operator):
    """Render this scene with its fire through its camera, and write a dataset with masks"""

    bl_idname, bl_label = "flamesynth.render_in_scene", "Render In Scene"
    needs_blender, overwrite_box = True, "overwrite_scene"
    field_names: ClassVar = {"count": "pictures"}

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any]:
        scene, settings = context.scene, context.scene.flamesynth
        cameras = (scene.camera, *(marker.camera for marker in scene.timeline_markers))
        if not any(camera and camera.type == "CAMERA" for camera in cameras):
            raise InputError("The scene has no camera; add one.")
        if not any(map(is_flame, bpy.data.objects)):
            raise InputError("The scene has no flame; use Add Flame.")
        self.out, self.count = writable(settings.scene_folder, "Dataset Folder"), settings.pictures
        # The worker changes a copy, so the user's scene stays as it is whatever happens.
        copy = str(scratch / "scene.blend")
        bpy.ops.wm.save_as_mainfile(filepath=copy, copy=True, compress=False)
        trusted = (
            context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail
        )
        same = ("samples", "vary_seed", "vary_flame", "vary_camera", "fire_free")
        return {
            "task": "scene",
            "blend": copy,
            "scripts": trusted,
            "scene": scene.name,
            "layer": context.view_layer.name,
            "out": str(self.out),
            "count": self.count,
            "seed": settings.spec.seed,
            **{name: getattr(settings, name) for name in same},
        }

    def finish(self, context: Any, result: Any) -> None:
        message = f"Dataset in {self.out}: fire is visible in {result} of {self.count} pictures"
        self.report({"INFO" if result else "WARNING"}, message)


class Paste(JobOperator, bpy.types.Operator):
    """Put the library's flames on photographs, as `flamesynth paste` does"""

    bl_idname, bl_label = "flamesynth.paste", "Paste"
    overwrite_box = "overwrite_paste"
    field_names: ClassVar = {"flames": "library"}

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any]:
        settings = context.scene.flamesynth
        self.out = writable(settings.paste_folder, "Dataset Folder")
        return {
            "task": "paste",
            "flames": str(resolved(settings.library, "Library Folder")),
            "backgrounds": str(resolved(settings.backgrounds, "Photographs")),
            "out": str(self.out),
            "seed": settings.spec.seed,
            **{name: plain(getattr(settings, name)) for name in ("count", "negatives")},
        }

    def finish(self, context: Any, result: Any) -> None:
        self.report({"INFO"}, f"Dataset in {self.out}")


class Export(JobOperator, bpy.types.Operator):
    """Write a dataset as COCO, YOLO or Pascal VOC, as `flamesynth export` does"""

    bl_idname, bl_label = "flamesynth.export", "Export"
    overwrite_box = "overwrite_export"
    field_names: ClassVar = {
        "source": "export_source",
        "format": "export_format",
        "smoke": "export_smoke",
    }

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any]:
        settings = context.scene.flamesynth
        self.out = writable(settings.export_folder, "Export Folder")
        return {
            "task": "export",
            "source": str(resolved(settings.export_source, "Dataset Folder")),
            "format": settings.export_format,
            "out": str(self.out),
            "smoke": settings.export_smoke,
        }

    def finish(self, context: Any, result: Any) -> None:
        self.report({"INFO"}, f"Exported to {self.out}")


CLASSES = (RenderLibrary, RenderInScene, Paste, Export)
