"""A burning fire, frame by frame: what both engines and the add-on draw from."""

from collections.abc import Iterator

import numpy as np

from .detail import Detailer, Volume, refinement_for
from .direct import march
from .radiance import Radiance
from .solver import Solver
from .sources import Source, shaped_source
from .spec import FlameSpec
from .view import View


class Fire:
    """The simulation of `spec`, detailed enough for pictures of `size` (width, height)."""

    def __init__(
        self, spec: FlameSpec, grid: int, size: tuple[int, int], source: Source | None = None
    ) -> None:
        self.spec = spec
        self._solver = Solver(spec, source or shaped_source(spec), grid)
        self._detail = Detailer(self._solver, refinement_for(grid, size))
        self.domain = self._solver.domain
        self.radiance = Radiance.of(spec)
        self.view = View.framing(spec, self.domain, size)

    def advance(self) -> None:
        """Burn on for one frame."""
        self._solver.advance(1 / self.spec.frame_rate)

    def volume(self) -> Volume:
        """The present frame. It is valid until the next call."""
        return self._detail()

    def volumes(self, frames: int) -> Iterator[Volume]:
        """The next frames, one after another."""
        for _ in range(frames):
            self.advance()
            yield self.volume()

    def draw(self, volume: Volume) -> np.ndarray:
        """The direct engine's (H, W, 4) float32 layers: linear RGB emission, and opacity."""
        return march(volume, self.domain, self.radiance, self.view)
