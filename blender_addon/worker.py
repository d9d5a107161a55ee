"""Runs one JSON job in a process of its own: `python -m blender_addon.worker JOB.json`.

Tasks import bpy only if they need it; the others run on Blender's plain Python.
"""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from synth_backend.errors import ExplainedError
from synth_backend.flames.cycles import STATUS_FILE
from synth_backend.flames.spec import FlameSpec
from synth_backend.parallel import exit_with_parent
from synth_backend.storage.files import atomic, write_json

Item = TypeVar("Item")


class Tasks:
    """Each method is one kind of job; its arguments are the job's keys."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def progress(self, items: Iterable[Item], total: int, unit: str) -> Iterator[Item]:
        def report(done: int) -> None:
            with suppress(PermissionError):  # Windows, while the panel reads the last report
                write_json(
                    self._scratch / STATUS_FILE, {"done": done, "total": total, "unit": unit}
                )

        report(0)
        for done, item in enumerate(items, start=1):
            yield item
            report(done)

    def compile(self) -> None:
        from .preview import preview_picture

        preview_picture(FlameSpec(turbulence=0.1), 24, "black")  # laminar, to run every kernel

    def clip(self, spec: dict[str, Any], grid: int, size: list[int], frames: int) -> None:
        from synth_backend.flames.fire import Fire

        from .studio import draw_with_cycles

        fire = Fire(FlameSpec(**spec), grid, (size[0], size[1]))
        for frame, layers in enumerate(draw_with_cycles(fire, frames, self._scratch)):
            self._hand_back(frame, {"layers": layers})

    def firelit(self, keys: list[list[int]], side: int, fires: int) -> None:
        from .firelit import render_scene

        textures = np.load(self._scratch / "textures.npy")
        for number, key in enumerate(keys):
            self._hand_back(number, render_scene(key, side, fires, textures, self._scratch))

    def library(self, spec: dict[str, Any] | None, size: list[int], **rest: Any) -> int:
        from synth_backend.flames.render import render_library

        fire = FlameSpec(**spec) if spec else None
        return len(
            render_library(spec=fire, size=(size[0], size[1]), progress=self.progress, **rest)
        )

    def paste(self, negatives: float, **rest: Any) -> None:
        from synth_backend.compose.config import PasteConfig
        from synth_backend.compose.paste import paste

        config = PasteConfig().updated({"fire": {"negatives": negatives}})
        paste(config=config, progress=self.progress, **rest)

    def export(self, **rest: Any) -> None:
        from synth_backend.datasets.export import export_dataset

        export_dataset(progress=self.progress, **rest)

    def bake(self, flame: str, cache: str) -> None:
        from .baked import SceneFlame

        SceneFlame.parse(flame).bake(Path(cache), self.progress)

    def scene(
        self,
        blend: str,
        scripts: bool,
        scene: str,
        layer: str,
        out: str,
        overwrite: bool,
        **rest: Any,
    ) -> int:
        import bpy

        from .in_scene import Destination, SceneJob, render_dataset

        bpy.ops.wm.open_mainfile(filepath=blend, load_ui=False, use_scripts=scripts)
        to = Destination(Path(out), overwrite, self._scratch, self.progress)
        return render_dataset(bpy.data.scenes[scene], layer, SceneJob(**rest), to)

    def _hand_back(self, number: int, arrays: dict[str, Any]) -> None:
        with atomic(self._scratch / f"{number}.npz") as partial, partial.open("wb") as file:
            np.savez(file, **arrays)


def main() -> None:
    path = Path(sys.argv[-1])
    job = json.loads(path.read_bytes())
    exit_with_parent(job.pop("parent"), path.parent)
    warnings = BufferingHandler(sys.maxsize)
    logging.getLogger("synth_backend").addHandler(warnings)
    try:
        status = {"result": getattr(Tasks(path.parent), job.pop("task"))(**job)}
        status["warnings"] = [record.getMessage() for record in warnings.buffer]
    except ExplainedError as error:
        status = {"error": error.template}  # whoever started the job spells its parameters
    except OSError as error:
        status = {"error": str(error)}
    write_json(path.parent / STATUS_FILE, status)


if __name__ == "__main__":
    main()
