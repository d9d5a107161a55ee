"""The panel's settings, which are saved with the scene.

A .blend stores each by name, and each choice by its position: rename and reorder nothing.
"""

from typing import Any

import bpy
import numpy as np
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)

from synth_backend import defaults
from synth_backend.compose.config import FireConfig
from synth_backend.flames.presets import PRESETS
from synth_backend.flames.spec import FlameSpec
from synth_backend.limits import (
    MAX_CLIP_SIDE,
    MAX_CLIPS,
    MAX_FRAMES,
    MAX_GRID,
    MAX_SAMPLES,
    MAX_SEED,
    MIN_GRID,
    MIN_SIDE,
)
from synth_backend.settings import About

from .consent import BOXES, overwrite_box, script_overwrite

CAMERA_FIELDS = ("azimuth", "elevation", "distance", "frame_rate")


def _choices(names: Any) -> list[tuple[str, str, str]]:
    return [(name, name.replace("-", " ").title(), "") for name in names]


def _spec_property(name: str, default: Any, about: About) -> Any:
    label = name.replace("_", " ").title() + (f" ({about.unit})" if about.unit else "")
    shared = {"name": label, "description": about.description, "default": default, "options": set()}
    if about.choices:
        return EnumProperty(items=_choices(about.choices), **shared)
    if isinstance(default, int):
        return IntProperty(min=int(about.low), max=int(about.high), **shared)
    subtype = "FACTOR" if (about.low, about.high) == (0, 1) else "NONE"
    precision = 3 if 0 < about.low < 0.1 else 2 if about.high <= 100 else 0
    return FloatProperty(
        min=about.low, max=about.high, subtype=subtype, precision=precision, **shared
    )


def plain(value: Any) -> Any:
    """A property's value as the user typed it: Blender keeps 0.7 as 0.699999988."""
    return float(str(np.float32(value))) if isinstance(value, float) else value


class FlamesynthSpec(bpy.types.PropertyGroup):
    """One property for each field of `FlameSpec`."""

    def get_spec(self) -> FlameSpec:
        return FlameSpec(
            **{name: plain(getattr(self, name)) for name, _, _ in FlameSpec.described()}
        )

    def set_spec(self, spec: FlameSpec) -> None:
        for name, _, _ in spec.described():
            setattr(self, name, getattr(spec, name))


FlamesynthSpec.__annotations__ = {f[0]: _spec_property(*f) for f in FlameSpec.described()}


def _apply_preset(settings: Any, context: Any) -> None:
    settings.spec.set_spec(PRESETS[settings.preset])


def _folder(name: str, description: str, default: str = "") -> Any:
    options = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
    return StringProperty(
        name=name, description=description, default=default, subtype="DIR_PATH", options=options
    )


def _count(name: str, description: str, default: int, low: int, high: int) -> Any:
    return IntProperty(
        name=name, description=description, default=default, min=low, max=high, options=set()
    )


def _switch(name: str, description: str, default: bool = False) -> Any:
    return BoolProperty(name=name, description=description, default=default, options=set())


class FlamesynthSettings(bpy.types.PropertyGroup):
    """`scene.flamesynth`."""

    overwrite = script_overwrite()


FlamesynthSettings.__annotations__ = {
    "preset": EnumProperty(
        name="Preset",
        description="Fill every field below from a typical fire",
        items=_choices(PRESETS),
        update=_apply_preset,
    ),
    "spec": PointerProperty(type=FlamesynthSpec),
    "random_seed": _count("Seed", "Randomise draws this fire, then counts up", 0, 0, MAX_SEED),
    "grid": _count(
        "Grid", "Solver cells along the longest side", defaults.GRID, MIN_GRID, MAX_GRID
    ),
    "frames": _count(
        "Frames", "Frames in each clip, and in an added flame", defaults.FRAMES, 1, MAX_FRAMES
    ),
    **{box: overwrite_box(box) for box in BOXES},
    # Render Library
    "library": _folder("Library Folder", "Where clips are written, and read by Paste", "//flames"),
    "clips": _count("Clips", "Number of clips; each takes the next seed", 1, 1, MAX_CLIPS),
    "varied": _switch("Varied Fires", "Draw every clip at random instead of using the fields"),
    "size": IntVectorProperty(
        name="Size",
        description="Width and height of a clip in pixels",
        size=2,
        default=defaults.CLIP_SIZE,
        min=MIN_SIDE,
        max=MAX_CLIP_SIDE,
    ),
    "background": EnumProperty(
        name="Background",
        description="Colour behind the flame",
        items=_choices(defaults.CLIP_BACKGROUNDS),
    ),
    "engine": EnumProperty(
        name="Engine",
        description="Direct is many times faster, and looks the same",
        items=_choices(defaults.ENGINES),
    ),
    # Add Flame and Render In Scene
    "brightness": FloatProperty(
        name="Brightness",
        description="Light of an added flame, where 1 is about as bright as white",
        default=3.0,
        min=0.1,
        max=1000.0,
        soft_max=30.0,
    ),
    "scene_folder": _folder("Dataset Folder", "Where the pictures are written", "//fire-scene"),
    "pictures": _count(
        "Pictures", "One for each timeline frame from the current", 1, 1, MAX_FRAMES
    ),
    "samples": _count("Samples", "Cycles samples per pixel", 32, 1, 1 << 16),
    "vary_seed": _switch("Seed", "Simulate each flame afresh for every picture"),
    "vary_flame": _switch("Flame", "Vary intensity, wind, turbulence, colour and soot"),
    "vary_camera": _switch("Camera", "Move the camera a little around the fire"),
    "fire_free": _switch("Fire-Free Twin", "Also write each picture with no fire"),
    # Paste
    "backgrounds": _folder("Photographs", "Folder of photographs with no fire in them"),
    "paste_folder": _folder("Dataset Folder", "Where the samples are written", "//fire-dataset"),
    "count": _count("Samples", "Number of labelled images", defaults.COUNT, 1, MAX_SAMPLES),
    "negatives": FloatProperty(
        name="Fire-Free Share",
        description="Share of samples with no flame",
        default=FireConfig().negatives,
        min=0.0,
        max=1.0,
        subtype="FACTOR",
    ),
    # Export
    "export_source": _folder("Dataset Folder", "The dataset to convert", "//fire-dataset"),
    "export_folder": _folder(
        "Export Folder", "Where the converted one is written", "//fire-export"
    ),
    "export_format": EnumProperty(
        name="Format",
        items=[
            ("coco", "COCO", "JSON with exact masks"),
            ("yolo", "YOLO Boxes", "Text files and data.yaml"),
            ("yolo-seg", "YOLO Polygons", "Text files and data.yaml"),
            ("voc", "Pascal VOC", "XML boxes and palette masks"),
            ("coco-polygons", "COCO Polygons", "JSON with outlines, for tools that read no RLE"),
        ],
    ),
    "export_smoke": _switch("Smoke", "Add smoke as a second class"),
}

CLASSES = (FlamesynthSpec, FlamesynthSettings)
