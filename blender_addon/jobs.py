"""Operators whose work runs in another process, so that Blender stays responsive and unchanged."""

import os
import sys
from pathlib import Path
from typing import Any, ClassVar

import bpy

import synth_backend
from synth_backend.errors import ExplainedError, InputError
from synth_backend.flames.cycles import Worker

from .consent import BOXES, take_consent
from .devices import device_environment
from .props import FlamesynthSettings

_POLL_SECONDS = 0.2

_running: tuple[str, Worker] | None = None


def job_progress() -> tuple[str, float] | None:
    """A caption and the share done, if a job is running."""
    if _running is None:
        return None
    label, status = _running[0], _running[1].status()
    if not status.get("total"):
        return f"{label}: starting", 0.0
    done, total = status["done"], status["total"]
    return f"{label}: {done} of {total} {status['unit']}s", done / total


def stop_job() -> None:
    global _running
    if _running:
        _running[1].close()
    _running = None


def worker_command(with_blender: bool) -> list[str]:
    """The command for this package's worker, in a second Blender or on Blender's Python."""
    package = Path(__file__).parent
    code = (
        f"import importlib, sys; sys.path[:0] = {[str(package.parent), _wheels()]!a}; "
        f"importlib.import_module({package.name + '.worker'!a}).main()"
    )
    if with_blender and bpy.app.binary_path:  # the bpy wheel has no binary
        options = ("--background", "--factory-startup", "--python-exit-code", "1", "--python-expr")
        return [bpy.app.binary_path, *options, code, "--"]
    return [sys.executable, "-P", "-c", code]


def _wheels() -> str:
    return str(Path(synth_backend.__file__).parent.parent)


class Reporting:
    """Mix-in that shows the user's mistakes as reports."""

    report: Any
    overwrite_box: ClassVar[str | None] = None  # if it writes an output folder
    # The panel's field for each of the backend's parameters, where its name is another.
    field_names: ClassVar[dict[str, str]] = {}

    def label(self, parameter: str, value: str | None = None) -> str:
        """How the panel spells a parameter that an error names."""
        names = dict(self.field_names)
        if box := self.overwrite_box:
            names |= {"overwrite": box, "out": BOXES[box]}
        name = names.get(parameter, parameter)
        field = FlamesynthSettings.bl_rna.properties.get(name)
        label = field.name if field else parameter.replace("_", " ")
        return f"a tick in {label}" if value == "True" else f"{label} {value}" if value else label

    def fail(self, error: Exception) -> set[str]:
        self.report(
            {"ERROR"},
            error.spelled(self.label) if isinstance(error, ExplainedError) else str(error),
        )
        return {"CANCELLED"}


class JobOperator(Reporting):
    """Mix-in. Clicked, the operator runs in the background; called by a script, it waits."""

    bl_label: ClassVar[str]
    needs_blender: ClassVar[bool] = False

    def prepare(self, context: Any, scratch: Path) -> dict[str, Any] | None:
        """The worker's job, or None if there is nothing for it to do."""
        raise NotImplementedError

    def finish(self, context: Any, result: Any) -> None:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _running is None

    def execute(self, context: Any) -> set[str]:
        return self._start(context, by_script=True) or self._end(context)

    def invoke(self, context: Any, event: Any) -> set[str]:
        if outcome := self._start(context, by_script=False):
            return outcome
        self._timer = context.window_manager.event_timer_add(_POLL_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type not in ("ESC", "TIMER") or event.value == "RELEASE":
            return {"PASS_THROUGH"}
        for area in context.screen.areas if context.screen else ():
            for region in area.regions:
                if region.type == "UI":
                    region.tag_redraw()
        if event.type == "ESC" or _running is None:
            self.cancel(context)
            self.report({"WARNING"}, f"{self.bl_label} cancelled. What was finished is kept.")
            return {"CANCELLED"}
        if _running[1].running():
            return {"PASS_THROUGH"}
        context.window_manager.event_timer_remove(self._timer)
        return self._end(context)

    def cancel(self, context: Any) -> None:
        context.window_manager.event_timer_remove(self._timer)
        stop_job()

    def _start(self, context: Any, by_script: bool) -> set[str] | None:
        """Start the worker, or return the operator's outcome if that is already known."""
        global _running
        worker = Worker()
        try:
            job = self.prepare(context, worker.scratch)
            if job is None:
                self.finish(context, None)
                return {"FINISHED"}
            if box := self.overwrite_box:
                job["overwrite"] = take_consent(context.scene.flamesynth, box, by_script)
            # The worker's own children must find the bundled wheels too.
            path = os.pathsep.join(filter(None, (_wheels(), os.environ.get("PYTHONPATH"))))
            env = {"PYTHONPATH": path, **device_environment()}
            worker.start(worker_command(self.needs_blender), job, env)
            _running = (self.bl_label, worker)
            return None
        except (InputError, OSError) as error:
            return self.fail(error)
        finally:
            if _running is None:
                worker.close()

    def _end(self, context: Any) -> set[str]:
        assert _running
        try:
            self.finish(context, _running[1].result())
            for warning in _running[1].status()["warnings"]:
                self.report({"WARNING"}, warning)
            return {"FINISHED"}
        except (InputError, OSError) as error:
            return self.fail(error)
        finally:
            stop_job()
