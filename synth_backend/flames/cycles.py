"""Starts the add-on's worker in a fresh process: the backend's only way to Cycles."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError


def worker_command() -> list[str]:
    """The command that runs the worker on the bpy wheel."""
    if find_spec("bpy") is None:
        raise InputError(
            'Cycles needs the blender extra: run `pip install ".[blender]"` in the flamesynth '
            "folder, on Python 3.11 or 3.13."
        )
    return [sys.executable, "-P", "-m", "blender_addon.worker"]


def run_worker(command: Sequence[str], job: Mapping[str, Any]) -> None:
    """Run `command` on a JSON job. Blender's console output is shown only if it fails."""
    with tempfile.TemporaryDirectory(prefix="flamesynth-") as scratch:
        path = Path(scratch) / "job.json"
        path.write_text(json.dumps(job), encoding="utf-8")
        result = subprocess.run(
            [*command, str(path)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if result.returncode:
        last_words = (result.stderr.strip() or result.stdout.strip()).rpartition("\n")[2]
        raise ChildProcessError(f"Blender stopped with status {result.returncode}: {last_words}")
