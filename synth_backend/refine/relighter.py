"""A trained refiner, ready to light pictures of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..datasets.annotation import Annotation
from ..errors import InputError, named, require_range
from ..pairs.region import Region
from ..resizing import resized
from ..storage.hashes import file_hash
from ..training.device import autocast, choose_device
from ..training.loading import stacked
from .lighting import gathered, no_light, relit
from .model import load_refiner, planes, refiner_weights

_MOST_REGIONS = 16  # in a picture, from the largest fire down; a guessed mask can have hundreds


@dataclass(frozen=True)
class Unlit:
    """A cut-paste picture, reduced to what the generators see."""

    size: tuple[int, int]
    regions: list[Region]
    crops: list[tuple[np.ndarray, np.ndarray]]  # each region's picture and fire mask
    small: tuple[np.ndarray, np.ndarray]  # the whole picture and its mask


class Light(NamedTuple):
    """What the two stages add, as maps of `lighting`."""

    local: np.ndarray
    whole: np.ndarray

    def on(self, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The (H, W, 3) uint8 sRGB `image`, lit. `mask` is its (H, W) bool flame."""
        return relit(image, mask.view(np.uint8) * np.uint8(255), self.local, self.whole)


class Relighter:
    """With no `weights` it uses the `method`'s own. `local_scale` sizes the local region."""

    def __init__(
        self,
        method: str | None = None,
        weights: Path | str | None = None,
        local_scale: float | None = None,
        device: str | None = None,
    ) -> None:
        self.weights, self.device = refiner_weights(method, weights), choose_device(device)
        self.model, self.about = load_refiner(self.weights, self.device)
        if method not in (None, own := self.model.method.name):
            raise InputError(f"{weights} is of the method {own}; leave out {named('method')}.")
        self.local_scale = self.model.config.local_scale if local_scale is None else local_scale
        require_range(named("local_scale"), self.local_scale, 1, 10)

    def __call__(self, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 sRGB `image` with halo and reflection around its (H, W) bool flame."""
        if not mask.any():
            return image
        return self.lights([self.prepare(image, Annotation.of_mask(mask))])[0].on(image, mask)

    def record(self) -> dict[str, Any]:
        """Everything that decides its light."""
        return {
            "method": self.model.method.name,
            "weights": file_hash(self.weights),
            "local_scale": self.local_scale,
        }

    def prepare(
        self, image: np.ndarray, fires: Annotation, boxes: Sequence[tuple[float, ...]] = ()
    ) -> Unlit:
        """The work on one picture before the networks. `boxes` place the regions, if given."""
        config, regions, crops = self.model.config, [], []
        largest = sorted(fires.fires, key=lambda fire: -fire.box[2] * fire.box[3])[:_MOST_REGIONS]
        for number, fire in enumerate(largest if config.local_stage else ()):
            region = Region.around(
                boxes[number] if boxes else fire.box, self.local_scale
            ).with_margin()
            if any(span.start >= span.stop for span in region.window(fires.size)):
                continue
            regions.append(region)
            own = np.zeros(image.shape[:2], np.uint8)
            fire.paint(own, 255)
            side = config.local_side
            crops.append((region.crop(image, side), region.crop(own, side)))
        mask, size = fires.mask.view(np.uint8) * np.uint8(255), (config.global_side,) * 2
        return Unlit(fires.size, regions, crops, (resized(image, size), resized(mask, size)))

    def lights(self, pictures: Sequence[Unlit]) -> list[Light]:
        """The light of each picture, from one batch through each generator."""
        crops = [crop for picture in pictures for crop in picture.crops]
        found = iter(self._run(self.model.local_light, crops))
        local = [gathered([(r, next(found)) for r in each.regions], each.size) for each in pictures]
        if not self.model.whole:
            return [Light(each, no_light()) for each in local]
        recovered = [
            (relit(*picture.small, light, no_light()), picture.small[1])
            for picture, light in zip(pictures, local, strict=True)
        ]
        return [
            Light(*both) for both in zip(local, self._run(self.model.whole, recovered), strict=True)
        ]

    def _run(
        self, generator: Any, inputs: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> list[np.ndarray]:
        if not inputs:
            return []
        with torch.inference_mode(), autocast(self.device):
            parts = (part.to(self.device) for part in stacked(inputs))
            light = generator(*map(planes, parts)).permute(0, 2, 3, 1)
            return list(torch.nn.functional.pad(light, (0, 2)).contiguous().cpu().numpy())
