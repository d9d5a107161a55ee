"""Where training crops come from: a compositor's stream, or labelled files."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from synth_backend.compose.compositor import Compositor
from synth_backend.compose.dice import Dice
from synth_backend.datasets.example import Example
from synth_backend.datasets.images import resized, resized_numbers, scaled_to
from synth_backend.datasets.splits import VALIDATION

Crop = tuple[np.ndarray, np.ndarray]  # (S, S, 3) uint8 sRGB and (S, S) uint8 instance numbers

_ZOOM = (0.55, 1.4)  # a file's size in training, over its size in prediction
_AIMED = 0.7  # chance that a crop is aimed at the fire
_COLOUR_JITTER = 0.08


class Feed(Protocol):
    def has(self, split: str) -> bool:
        """Whether there are pictures in this split."""

    def crop(self, index: int, split: str) -> Crop:
        """Crop number `index`, which is the same every time."""

    def quiet_pictures(self) -> Iterator[np.ndarray]:
        """The validation split's fire-free pictures, whole and untouched."""


@dataclass(frozen=True)
class StreamFeed:
    """A new composite every time."""

    compositor: Compositor

    def has(self, split: str) -> bool:
        return split in self.compositor.pools

    def crop(self, index: int, split: str) -> Crop:
        _, sample = self.compositor.sample(index, split)
        return sample.image, sample.instances

    def quiet_pictures(self) -> Iterator[np.ndarray]:
        _, keys = self.compositor.pools.get(VALIDATION, ((), []))
        return map(self.compositor.backgrounds.read, keys)


@dataclass(frozen=True)
class FileFeed:
    """Labelled files, scaled, cropped, mirrored and tinted at random."""

    splits: dict[str, list[Example]]
    side: int
    view: int
    seed: int
    instances: bool  # whether fires are told apart

    def has(self, split: str) -> bool:
        return bool(self.splits[split])

    def quiet_pictures(self) -> Iterator[np.ndarray]:
        pairs = (example.read() for example in self.splits[VALIDATION])
        return (image for image, label in pairs if not label.mask.any())

    def crop(self, index: int, split: str) -> Crop:
        dice = Dice(self.seed, index)
        image, label = dice.pick(self.splits[split]).outlined()
        mask = label.numbers() if self.instances else label.mask.view(np.uint8)
        size = scaled_to(image, self.view * dice.log(_ZOOM))
        image, mask = resized(image, size), resized_numbers(mask, size)
        room = np.array(mask.shape) - self.side
        corner = dice.rng.random(2) * room
        if mask.any() and dice.chance(_AIMED):
            corner = dice.rng.choice(np.argwhere(mask)) - dice.rng.uniform(0.1, 0.9, 2) * self.side
        top, left = np.clip(corner, 0, np.maximum(room, 0)).astype(int)
        window = np.s_[top : top + self.side, left : left + self.side]
        short = [(0, max(0, -spare)) for spare in room]
        image, mask = np.pad(image[window], [*short, (0, 0)]), np.pad(mask[window], short)
        gains = np.exp(dice.rng.normal(0, _COLOUR_JITTER / 2, 3) + dice.around(_COLOUR_JITTER * 2))
        image = cv2.transform(image, np.diag(gains))
        return (image[:, ::-1], mask[:, ::-1]) if dice.chance(0.5) else (image, mask)
