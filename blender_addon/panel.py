"""The Fire tab of the 3D view's sidebar."""

from typing import Any, ClassVar

import bpy

from synth_backend.flames.spec import FlameSpec

from .design_ops import PREVIEW
from .jobs import job_progress
from .props import CAMERA_FIELDS


class _Sidebar:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Fire"
    layout: Any

    def fields(self, owner: Any, *names: str) -> None:
        column = self.layout.column(align=True)
        for name in names:
            column.prop(owner, name)

    def folder(self, settings: Any, name: str) -> None:
        column = self.layout.column(align=True)
        column.label(text=settings.bl_rna.properties[name].name)
        column.prop(settings, name, text="")

    def action(self, operator: str, icon: str) -> None:
        """A job's button. While a job runs, its progress shows instead."""
        row = self.layout.row()
        row.scale_y = 1.3
        if progress := job_progress():
            row.progress(text=progress[0], factor=progress[1])
            self.layout.label(text="Press Esc to cancel")
        else:
            row.operator(operator, icon=icon)


class FLAMESYNTH_PT_flame(_Sidebar, bpy.types.Panel):
    bl_label = "Flame"

    def draw(self, context: Any) -> None:
        settings = context.scene.flamesynth
        row = self.layout.row(align=True)
        row.prop(settings, "preset", text="")
        row.operator("flamesynth.load_spec", text="", icon="FILEBROWSER")
        row.operator("flamesynth.save_spec", text="", icon="FILE_TICK")
        row = self.layout.row(align=True)
        row.operator("flamesynth.randomise")
        row.prop(settings, "random_seed")
        self.fields(settings, "frames", "grid")
        self.action("flamesynth.preview", "HIDE_OFF")
        if (image := bpy.data.images.get(PREVIEW)) and image.preview:
            self.layout.template_icon(image.preview.icon_id, scale=9)


class FLAMESYNTH_PT_fields(_Sidebar, bpy.types.Panel):
    bl_label, bl_parent_id = "Fields", "FLAMESYNTH_PT_flame"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        spec = context.scene.flamesynth.spec
        self.fields(spec, *(f[0] for f in FlameSpec.described() if f[0] not in CAMERA_FIELDS))
        self.layout.label(text="Library Camera")
        self.fields(spec, *CAMERA_FIELDS)


class FLAMESYNTH_PT_library(_Sidebar, bpy.types.Panel):
    bl_label = "Library"

    def draw(self, context: Any) -> None:
        settings = context.scene.flamesynth
        for name in ("background", "engine"):
            self.layout.row().prop(settings, name, expand=True)
        self.layout.row(align=True).prop(settings, "size", text="")
        self.fields(settings, "clips", "varied", "overwrite_library")
        self.folder(settings, "library")
        self.action("flamesynth.render_library", "RENDER_ANIMATION")


class FLAMESYNTH_PT_scene(_Sidebar, bpy.types.Panel):
    bl_label = "In Scene"

    def draw(self, context: Any) -> None:
        settings, column = context.scene.flamesynth, self.layout.column(align=True)
        column.operator("flamesynth.add_flame", icon="OUTLINER_OB_VOLUME").from_mesh = False
        burn = column.operator("flamesynth.add_flame", text="Burn Selected Mesh", icon="MESH_DATA")
        burn.from_mesh = True
        column.operator("flamesynth.update_flame", icon="FILE_REFRESH")
        self.fields(settings, "brightness", "pictures", "samples")
        row = self.layout.row(align=True)
        row.label(text="Vary")
        for name in ("vary_seed", "vary_flame", "vary_camera"):
            row.prop(settings, name, toggle=True)
        self.fields(settings, "fire_free", "overwrite_scene")
        self.folder(settings, "scene_folder")
        self.action("flamesynth.render_in_scene", "RENDER_STILL")


class FLAMESYNTH_PT_paste(_Sidebar, bpy.types.Panel):
    bl_label = "Paste on Photographs"

    def draw(self, context: Any) -> None:
        settings = context.scene.flamesynth
        self.folder(settings, "backgrounds")
        self.folder(settings, "paste_folder")
        self.fields(settings, "count", "negatives", "overwrite_paste")
        self.action("flamesynth.paste", "PASTEDOWN")


class FLAMESYNTH_PT_export(_Sidebar, bpy.types.Panel):
    bl_label = "Export"

    def draw(self, context: Any) -> None:
        settings = context.scene.flamesynth
        self.folder(settings, "export_source")
        self.folder(settings, "export_folder")
        self.fields(settings, "export_format", "export_smoke", "overwrite_export")
        self.action("flamesynth.export", "EXPORT")


CLASSES = (
    FLAMESYNTH_PT_flame,
    FLAMESYNTH_PT_fields,
    FLAMESYNTH_PT_library,
    FLAMESYNTH_PT_scene,
    FLAMESYNTH_PT_paste,
    FLAMESYNTH_PT_export,
)
