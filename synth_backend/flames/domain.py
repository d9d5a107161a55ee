"""The box of cells in which a fire burns, sized so that the flame stays inside."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import named, require_range
from ..limits import MAX_GRID, MIN_GRID
from .sources import GRAVITY, Source

_HEADROOM = 1.95  # flame heights above the source: puffs reach well past the mean height
_SIDE_ROOM = 0.36  # flame heights beside the source
_FOOTROOM = 0.14  # flame heights below the source, so that its base is round
_DRIFT = 1.5  # flame heights downwind, at a Froude number of 1
_MAX_FROUDE = 0.8  # stronger wind would blow a real flame out, so its effect levels off here


@dataclass(frozen=True)
class Domain:
    """Cell (x, y, z) has its centre at `origin + (x, y, z) * cell` metres."""

    cells: tuple[int, int, int]  # along X, Y, Z
    cell: float  # metres
    origin: tuple[float, float, float]
    flame_cells: float  # the mean flame height in cells
    time_unit: float  # sqrt(flame height / g) in seconds
    froude: float  # wind speed in flame heights per time unit

    @classmethod
    def around(cls, source: Source, wind: float, grid: int) -> "Domain":
        """The domain with `grid` cells along its longest side."""
        require_range(named("grid"), grid, MIN_GRID, MAX_GRID)
        height = source.flame_height
        froude = _MAX_FROUDE * math.tanh(wind / math.sqrt(GRAVITY * height) / _MAX_FROUDE)
        drift = _DRIFT * np.array([froude + 0.6 * source.outflow[0], 0.6 * source.outflow[1], 0])
        low = np.minimum(drift, 0) - (_SIDE_ROOM, _SIDE_ROOM, _FOOTROOM)
        high = np.maximum(drift, 0) + np.array([_SIDE_ROOM, _SIDE_ROOM, _HEADROOM])
        low = source.points.min(axis=0) + low * height
        high = source.points.max(axis=0) + high * height
        # However low the flame, a few cells must lie between the source and each wall.
        spare = np.maximum(0, 4 * (high - low).max() / grid - (source.points.min(axis=0) - low))
        low, high = low - spare, high + spare.max()
        cell = float((high - low).max() / grid)
        nx, ny, nz = (int(n) for n in np.ceil((high - low) / cell - 1e-6))
        x, y, z = (float(v) for v in low + cell / 2)
        return cls((nx, ny, nz), cell, (x, y, z), height / cell, (height / GRAVITY) ** 0.5, froude)

    @property
    def flame_height(self) -> float:
        """In metres."""
        return self.flame_cells * self.cell

    @property
    def shape(self) -> tuple[int, int, int]:
        """Array shape: Z, Y, X."""
        return self.cells[2], self.cells[1], self.cells[0]

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """Cell coordinates of (..., 3) points in metres."""
        return (points - np.array(self.origin)) / self.cell

    def voxel_layout(self, refinement: int) -> tuple[np.ndarray, float]:
        """The first voxel's centre and the voxels' pitch, with this many along each cell."""
        pitch = self.cell / refinement
        return np.array(self.origin) + (pitch - self.cell) / 2, pitch

    def interior(self, side: float, top: float) -> np.ndarray:
        """(Z, Y, X) float32: 1 inside, falling smoothly to 0 over these many cells at the walls."""

        def ramp(cells: int, before: float, after: float) -> np.ndarray:
            at = np.arange(cells, dtype=np.float32)
            t = np.clip(np.minimum(at / before, at[::-1] / after), 0, 1)
            return t * t * (3 - 2 * t)

        nx, ny, nz = self.cells
        return (
            ramp(nz, 1, top)[:, None, None] * ramp(ny, side, side)[:, None] * ramp(nx, side, side)
        )
