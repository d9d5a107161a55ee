"""Consent to overwrite. It is held in memory, so no saved file and no undo step brings it back."""

from typing import Any

import bpy

# Each Overwrite box, and the folder that it is about.
BOXES = {
    "overwrite_library": "library",
    "overwrite_scene": "scene_folder",
    "overwrite_paste": "paste_folder",
    "overwrite_export": "export_folder",
}

# Both go by a scene's `session_uid`, which is new each time that a file is opened.
_ticked: dict[tuple[int, str], str] = {}  # the folder for which a box was ticked
_scripted: dict[int, str | None] = {}  # the box of the job that took a script's consent


def overwrite_box(box: str) -> Any:
    """The property of a box that holds for one job in one folder."""

    def folder(settings: Any) -> str:
        return str(bpy.path.abspath(getattr(settings, BOXES[box])))

    def is_ticked(settings: Any) -> bool:
        return _ticked.get((settings.id_data.session_uid, box)) == folder(settings)

    def tick(settings: Any, on: bool) -> None:
        _ticked.pop((settings.id_data.session_uid, box), None)
        if on:
            _ticked[settings.id_data.session_uid, box] = folder(settings)

    return bpy.props.BoolProperty(
        name="Overwrite",
        description="This once, replace what an earlier job wrote in this folder",
        options=set(),
        get=is_ticked,
        set=tick,
    )


def script_overwrite() -> property:
    """`overwrite` for scripts. The first operator that a script calls keeps it to itself."""

    def is_given(settings: Any) -> bool:
        return settings.id_data.session_uid in _scripted

    def give(settings: Any, on: bool) -> None:
        _scripted.pop(settings.id_data.session_uid, None)
        if on:
            _scripted[settings.id_data.session_uid] = None

    return property(is_given, give)


def take_consent(settings: Any, box: str, by_script: bool) -> bool:
    """Whether the job that now starts may overwrite. Its box is cleared."""
    ticked, scene = bool(getattr(settings, box)), settings.id_data.session_uid
    setattr(settings, box, False)
    if by_script and settings.overwrite and _scripted[scene] in (None, box):
        _scripted[scene] = box
        return True
    return ticked
