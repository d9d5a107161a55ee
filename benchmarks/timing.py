"""Timing a command or a Python call, each in a fresh process, with its peak memory."""

import importlib
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from synth_backend.parallel import keep_freed_memory

_HOMES = {
    "render": "synth_backend.flames.render",
    "import_footage": "synth_backend.flames.footage",
    "paste": "synth_backend.compose.paste",
    "pairs": "synth_backend.refine.pairs.make",
    "refine": "synth_backend.refine.refine",
    "heatmap": "synth_backend.placement.heatmap",
    "predict": "segmentation.predict",
    "evaluate": "segmentation.evaluate",
    "export": "segmentation.export",
    "inspect": "synth_backend.quality.report",
    "train_refiner": "synth_backend.refine.train",
    "train_placer": "synth_backend.placement.train",
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # the most that any one process held


def timed(*command: object) -> Timing:
    """From start to exit."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as console:
        process = psutil.Popen([*map(str, command)], stdout=console, stderr=console)
        while True:
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, *(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.2):
                    console.seek(0)
                    sys.exit(
                        f"{command} failed:\n{console.read()[-2000:].decode(errors='replace')}"
                    )
                return Timing(time.perf_counter() - started, peak / 1e9)


def timed_command(name: str, *arguments: object, **options: object) -> Timing:
    """A flamesynth command. Keywords become its options."""
    words = []
    for option, value in options.items():
        shown = "x".join(map(str, value)) if isinstance(value, tuple) else value
        words += [f"--{option.replace('_', '-')}", *([] if value is True else [shown])]
    return timed(sys.executable, "-m", "cli", name, *arguments, *words)


def timed_call(function: str, *arguments: object, **keywords: object) -> Timing:
    """The call of `module:name` alone, after its imports. A float it returns is the time."""
    with tempfile.TemporaryDirectory() as folder:
        note = Path(folder) / "call"
        note.write_bytes(pickle.dumps((function, arguments, keywords)))
        whole = timed(sys.executable, "-m", __name__, note)
        return Timing(float(note.read_text()), whole.gigabytes)


def _call(note: Path) -> None:
    function, arguments, keywords = pickle.loads(note.read_bytes())
    module, name = function.split(":")
    call: Callable[..., object] = getattr(importlib.import_module(module), name)
    if module == "flamesynth":  # which imports late, in the call
        importlib.import_module(_HOMES[name])
    keep_freed_memory()  # as the command line does; the baselines get it too
    started = time.perf_counter()
    result = call(*arguments, **keywords)
    note.write_text(str(result if isinstance(result, float) else time.perf_counter() - started))


if __name__ == "__main__":
    _call(Path(sys.argv[1]))
