"""What the user says about where fire goes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.masks import read_mask
from ..errors import InputError, require_range
from ..storage.hashes import content_hash


@dataclass(frozen=True)
class Site:
    """Where fires stand. Masks are stretched over the whole of each background."""

    at: tuple[float, float] | None = None  # the flame's base, as fractions from the top left
    height: float | None = None  # as a fraction of the image's height
    region: Path | None = None  # mask of where a base may be
    occluder: Path | None = None  # mask of what stands in front of the fire

    def __post_init__(self) -> None:
        if self.at is not None and np.shape(self.at) != (2,):
            raise InputError(f"--at is {self.at}; give one fire's X,Y.")
        for fraction in self.at or ():
            require_range("a fraction in --at", fraction, 0, 1)
        if self.height is not None:
            require_range("--height", self.height, 0.002, 4)
        if self.at and self.region:
            raise InputError("--at and --region both say where the fire is; give one of them.")

    @cached_property
    def region_mask(self) -> np.ndarray | None:
        mask = read_mask(Path(self.region)) if self.region else None
        if mask is not None and not mask.any():
            raise InputError(f"{self.region} is empty; paint where the fire may stand in white.")
        return mask

    @cached_property
    def occluder_mask(self) -> np.ndarray | None:
        return read_mask(Path(self.occluder)) if self.occluder else None

    def record(self) -> dict[str, Any]:
        """The site as a dataset freezes it."""
        masks = {"region": self.region_mask, "occluder": self.occluder_mask}
        hashes = {k: None if m is None else content_hash(m.tobytes()) for k, m in masks.items()}
        return {"at": self.at, "height": self.height, **hashes}
