"""Starts the add-on's worker in a fresh process: the backend's only way to Cycles."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ..errors import InputError, WorkerLostError, missing_extra
from ..storage.files import write_json

STATUS_FILE = "status.json"


def has_blender() -> bool:
    """Whether the bpy wheel is installed."""
    return find_spec("bpy") is not None


def worker_command() -> list[str]:
    """The command that runs the worker on the bpy wheel."""
    if not has_blender():
        raise missing_extra("Cycles", "blender")
    return [sys.executable, "-P", "-m", "blender_addon.worker"]


class Worker:
    """A process that works on one JSON job. It reports through files in its scratch folder."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="flamesynth-", ignore_cleanup_errors=True)
        self.scratch = Path(self._folder.name)
        self._process: subprocess.Popen[bytes] | None = None

    def start(
        self, command: Sequence[str], job: Mapping[str, Any], env: Mapping[str, str] | None = None
    ) -> None:
        write_json(self.scratch / "job.json", {**job, "parent": os.getpid()})
        with (self.scratch / "console.txt").open("wb") as console:
            self._process = subprocess.Popen(
                [*command, str(self.scratch / "job.json")],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                # A second Blender must not touch the user's preferences or installed wheels.
                env={**os.environ, **(env or {}), "BLENDER_USER_RESOURCES": str(self.scratch)},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def status(self) -> dict[str, Any]:
        """What the worker last reported."""
        with suppress(OSError):  # not written yet, or just being replaced
            return dict(json.loads((self.scratch / STATUS_FILE).read_bytes()))
        return {}

    def result(self) -> Any:
        """Wait for the job's result, or raise what went wrong."""
        code = self._process.wait() if self._process else None
        status = self.status()
        if "error" in status:
            raise InputError(status["error"])
        if "result" not in status:
            console = (self.scratch / "console.txt").read_text("utf-8", "replace")
            last_words = (re.findall(r"^\S*Error\b.*", console, re.MULTILINE) or [""])[-1]
            raise WorkerLostError(f"the worker stopped with status {code}. {last_words}".strip())
        return status["result"]

    def close(self) -> None:
        """Stop the worker and its children if they still run, and delete the scratch folder."""
        if self._process and self.running():
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(self._process.pid)
                for process in (root, *root.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            self._process.wait()
        self._folder.cleanup()


def worker_results(
    command: Sequence[str],
    job: Mapping[str, Any],
    count: int,
    given: Mapping[str, np.ndarray] | None = None,
) -> Generator[dict[str, np.ndarray], None, None]:
    """The `count` sets of named arrays that a job hands back, as a worker makes them.

    They come as plain arrays and are stored by this process: inside Blender, its own copies of
    OpenEXR and FFmpeg get mixed up with ours, and crash.
    """
    with closing(Worker()) as worker:
        for name, array in (given or {}).items():
            np.save(worker.scratch / f"{name}.npy", array)
        worker.start(command, job)
        for number in range(count):
            path = worker.scratch / f"{number}.npz"
            while worker.running() and not path.exists():
                time.sleep(0.02)
            if not path.exists():
                worker.result()
            with np.load(path) as stored:
                arrays = dict(stored)
            path.unlink()
            yield arrays
