"""Turning the panel's paths into real ones."""

import uuid
from pathlib import Path

import bpy

from synth_backend.errors import InputError


def resolved(path: str, label: str) -> Path:
    """The absolute path of the field called `label`; `//` is the .blend file's folder."""
    if not path:
        raise InputError(f"{label} is empty; choose a folder.")
    if path.startswith("//") and not bpy.data.is_saved:
        raise InputError(
            f"{label} ({path}) is relative to the .blend file, which is not saved; "
            "save it, or choose a full path."
        )
    full = Path(bpy.path.abspath(path)).expanduser()
    if not full.is_absolute():
        raise InputError(f"{label} ({path}) must be a full path, or start with //.")
    return full.resolve()


def writable(path: str, label: str) -> Path:
    """As `resolved`, for a folder that a job is about to write."""
    folder = resolved(path, label)
    try:
        # Not `tempfile`: on Windows it answers a refusal by trying billions of other names.
        probe = next(p for p in (folder, *folder.parents) if p.exists()) / f".{uuid.uuid4().hex}"
        probe.mkdir()
        probe.rmdir()
    except (OSError, StopIteration):
        raise InputError(f"{label} ({folder}) cannot be written; choose another folder.") from None
    return folder


def cache_folder() -> Path:
    """Where baked flames are kept. It outlives the extension, because .blend files point at it."""
    return Path(bpy.utils.user_resource("DATAFILES", path="flamesynth", create=True))
