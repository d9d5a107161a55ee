"""Carrying the user's choice of Cycles devices over to a worker, which has no preferences."""

import json
import os
from typing import Any

import bpy

_VARIABLE = "FLAMESYNTH_CYCLES_DEVICES"


def _preferences() -> Any:
    return bpy.context.preferences.addons["cycles"].preferences


def device_environment() -> dict[str, str]:
    """The environment that names the devices in this Blender's preferences."""
    if "cycles" not in bpy.context.preferences.addons:
        return {}
    preferences = _preferences()
    used = [device.id for device in preferences.devices if device.use]
    return {_VARIABLE: json.dumps({"backend": preferences.compute_device_type, "used": used})}


def use_named_gpus() -> bool:
    """Switch on the devices that the environment names; returns whether a GPU is among them."""
    named = json.loads(os.environ.get(_VARIABLE, "{}"))
    if named.get("backend", "NONE") == "NONE":
        return False
    preferences = _preferences()
    preferences.compute_device_type = named["backend"]
    preferences.refresh_devices()
    for device in preferences.devices:
        device.use = device.id in named["used"]
    return bool(preferences.has_active_device())
