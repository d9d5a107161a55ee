"""Everything in flamesynth that imports bpy. This folder is also the Blender extension.

bpy is imported only on registration, because `build` and parts of `worker` run without it.
"""

from typing import Any


def _classes() -> tuple[Any, ...]:
    from . import design_ops, flame_ops, output_ops, panel, props

    return (
        *props.CLASSES,
        *design_ops.CLASSES,
        *flame_ops.CLASSES,
        *output_ops.CLASSES,
        *panel.CLASSES,
    )


def register() -> None:
    import bpy

    from .props import FlamesynthSettings

    for each in _classes():
        bpy.utils.register_class(each)
    bpy.types.Scene.flamesynth = bpy.props.PointerProperty(type=FlamesynthSettings)


def unregister() -> None:
    import bpy

    from .jobs import stop_job

    stop_job()
    del bpy.types.Scene.flamesynth
    for each in reversed(_classes()):
        bpy.utils.unregister_class(each)
