"""What the user says about where fire goes."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.formats.masks import read_mask
from ..errors import InputError, named, require_range
from ..resizing import resized_mask, size_of
from ..storage.hashes import content_hash
from .recipe import Framing
from .scene import Scene


@dataclass(frozen=True)
class Site:
    """Where fires stand. Masks are stretched over the whole of each background."""

    at: tuple[float, float] | None = None  # the flame's base, as fractions from the top left
    height: float | None = None  # as a fraction of the image's height
    region: Path | str | None = None  # mask of where a base may be
    occluder: Path | str | None = None  # mask of what stands in front of the fire

    def __post_init__(self) -> None:
        if self.at is not None and np.shape(self.at) != (2,):
            raise InputError(f"{named('at')} is {self.at}; give one fire's X,Y.")
        object.__setattr__(self, "at", None if self.at is None else tuple(map(float, self.at)))
        for fraction in self.at or ():
            require_range(f"a fraction in {named('at')}", fraction, 0, 1)
        for name in ("region", "occluder"):
            if not isinstance(getattr(self, name), str | PathLike | None):
                raise InputError(f"{named(name)} must be the path of a mask's file.")
        if self.height is not None:
            require_range(named("height"), self.height, 0.002, 4)
        if self.at and self.region:
            raise InputError(
                f"{named('at')} and {named('region')} both say where the fire is; give one."
            )

    @cached_property
    def region_mask(self) -> np.ndarray | None:
        mask = read_mask(Path(self.region)) if self.region else None
        if mask is not None and not mask.any():
            raise InputError(f"{self.region} is empty; paint where the fire may stand in white.")
        return mask

    @cached_property
    def occluder_mask(self) -> np.ndarray | None:
        return read_mask(Path(self.occluder)) if self.occluder else None

    def scene(self, image: np.ndarray, kept: bool, cropped: bool = False) -> Scene:
        """The site in a picture. If that was `cropped` from a background, so are the masks."""

        def fitted(mask: np.ndarray | None) -> np.ndarray | None:
            if mask is not None and cropped:
                return Framing().shown(mask.view(np.uint8) * np.uint8(255), size_of(image)) > 127
            return None if mask is None else resized_mask(mask, size_of(image))

        masks = fitted(self.region_mask), fitted(self.occluder_mask)
        return Scene(image, kept, self.at, self.height, *masks)

    def record(self) -> dict[str, Any]:
        """The site as a dataset freezes it."""
        masks = {"region": self.region_mask, "occluder": self.occluder_mask}
        hashes = {k: None if m is None else content_hash(m.tobytes()) for k, m in masks.items()}
        return {"at": self.at, "height": self.height, **hashes}
