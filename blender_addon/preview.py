"""A quick picture of a spec's flame."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from synth_backend.flames import direct
from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import on_solid
from synth_backend.flames.spec import FlameSpec

SIDE = 320  # pixels
_MAX_GRID = 64


def preview_picture(spec: FlameSpec, grid: int, background: str) -> np.ndarray:
    """(SIDE, SIDE, 3) uint8 sRGB of the developed flame."""
    fire = Fire(replace(spec, growth=0), min(grid, _MAX_GRID), (SIDE, SIDE))
    return on_solid(fire.draw(fire.volume()), background)


def kernels_compiled() -> bool:
    """Whether Numba has cached the last kernel that a picture needs."""
    march = direct._march.__wrapped__  # type: ignore[attr-defined]
    return any(Path(march.stats.cache_path).glob("direct._march-*.nbi"))
