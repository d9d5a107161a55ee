"""A picture, and what is known of it. The sampler and the renderer see nothing else of a site."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..datasets.annotation import Instance, Size
from ..flames.clip import Clip
from ..resizing import size_of
from .matching import Look, measure_look
from .placing import PlacementMap


@dataclass(frozen=True)
class Scene:
    image: np.ndarray  # (H, W, 3) uint8 sRGB in C order, which nothing changes
    kept: bool = False  # whether only the pixels that the fire and its light reach may change
    at: tuple[float, float] | None = None  # the one fire's base, as fractions from the top left
    height: float | None = None  # of the flame, over the picture's
    region: np.ndarray | None = None  # (H, W) bool: where a base may be
    occluder: np.ndarray | None = None  # (H, W) bool: what stands in front of every fire
    placement: Callable[[Clip, int], PlacementMap] | None = None  # a placer's, for a clip's frame
    objects: tuple[Instance, ...] = ()  # things that already have labels
    measure: Callable[[np.ndarray], Look] = measure_look

    @property
    def size(self) -> Size:
        return size_of(self.image)

    @cached_property
    def look(self) -> Look | None:
        """The noise, blur and colour that a flame takes on, if the scene is kept."""
        return self.measure(self.image) if self.kept else None
