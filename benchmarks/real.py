"""The real data that benchmarks score on, and the flames that they train with."""

from pathlib import Path
from typing import Any

from segmentation.evaluate import evaluate
from synth_backend.datasets.manifest import MANIFEST
from synth_backend.defaults import VARIED_CLIPS
from synth_backend.flames.render import render_library
from synth_backend.refine.pairs.make import make_pairs

FEW_PAIRS = 240  # for short runs


def default_flames(out: Path) -> Path:
    """The default library, rendered into out/flames unless it is there."""
    if not (out / "flames" / f"clip-{VARIED_CLIPS - 1:05d}" / "clip.json").exists():
        render_library(out / "flames")
    return out / "flames"


def rendered_pairs(data: Path, out: Path, count: int = 960, seed: int = 0) -> Path:
    """By default, the pairs that the shipped weights learned from."""
    textures = data / "backgrounds" / "cc0"
    return _pairs(out / f"rendered-{seed}-{count}", rendered=count, textures=textures, seed=seed)


def real_pairs(data: Path, out: Path, part: str) -> Path:
    return _pairs(out / f"pairs-{part.replace('/', '-')}", photos=data / part, side=256)


def _pairs(folder: Path, **source: Any) -> Path:
    return folder if (folder / MANIFEST).exists() else make_pairs(folder, **source)


def real_fires(data: Path) -> list[Path]:
    return [data / "real-dev" / name for name in ("incidents", "photos")]


def scored(run: Path, data: Path, alarms: bool = True) -> dict[str, Any]:
    """The run's report on real-dev, with each dataset score also as a mean over the datasets."""
    negatives = data / "real-dev" / "no-fire" if alarms else None
    report = evaluate(real_fires(data), run=run, no_fire=negatives, out=run / "evaluation")
    first, second = report["datasets"].values()
    means = {k: (v + second[k]) / 2 for k, v in first.items() if isinstance(v, float)}
    return {**means, **report}


def print_row(*cells: object) -> None:
    """One line of a Markdown table."""
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)
