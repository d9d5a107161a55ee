"""Where training crops come from: a stream of composites, labelled files, or bare backgrounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any, Protocol

import cv2
import numpy as np

from synth_backend.compose.dice import Dice
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds, by_file, spaced
from synth_backend.datasets.example import Example
from synth_backend.datasets.splits import TRAIN, VALIDATION, source_file
from synth_backend.resizing import resized, resized_numbers, scaled_to
from synth_backend.storage.hashes import content_hash

Crop = tuple[np.ndarray, np.ndarray]  # (S, S, 3) uint8 sRGB and (S, S) uint8 instance numbers

_ZOOM = (0.55, 1.4)  # a file's size in training, over its size in prediction
_AIMED = 0.7  # chance that a crop is aimed at the fire
_COLOUR_JITTER = 0.08
_NEGATIVE_FRAMES = 20  # of each video


class Feed(Protocol):
    def has(self, split: str) -> bool:
        """Whether there are pictures in this split."""

    def crop(self, index: int, split: str) -> Crop:
        """Crop number `index`, which is the same every time."""

    def negatives(self) -> Iterator[np.ndarray]:
        """The validation split's fire-free pictures, whole and untouched."""

    def sources(self, split: str) -> set[str]:
        """The ids of this split's pictures, backgrounds and flames."""

    def withhold(self, files: set[str]) -> None:
        """Stop validating on what is made from the files of these ids, or from their kin."""

    def record(self) -> Any:
        """What tells this data, split as it is, from any other."""


@dataclass(frozen=True)
class Cropper:
    """Scales, crops, mirrors and tints a picture at random."""

    side: int
    view: int

    def __call__(self, dice: Dice, image: np.ndarray, mask: np.ndarray) -> Crop:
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


@dataclass
class StreamFeed:
    """A new composite every time."""

    stream: Stream

    def has(self, split: str) -> bool:
        return split in self.stream.pools.splits

    def crop(self, index: int, split: str) -> Crop:
        _, sample = self.stream.sample(index, split)
        return sample.image, sample.instances

    def negatives(self) -> Iterator[np.ndarray]:
        pool = self.stream.pools.splits.get(VALIDATION)
        return _in_turn(self.stream.backgrounds, pool.files if pool else [])

    def sources(self, split: str) -> set[str]:
        pool = self.stream.pools.splits.get(split)
        return {*pool.backgrounds, *(clip.id for clip in pool.clips)} if pool else set()

    def withhold(self, files: set[str]) -> None:
        self.stream = replace(self.stream, pools=self.stream.pools.withholding(files))

    def record(self) -> Any:
        return self.stream.record()


@dataclass
class FileFeed:
    """Labelled files. Each has its own id as its first source."""

    splits: dict[str, list[Example]]
    cropper: Cropper
    seed: int
    instances: bool  # whether fires are told apart

    def has(self, split: str) -> bool:
        return bool(self.splits[split])

    def crop(self, index: int, split: str) -> Crop:
        dice = Dice(self.seed, index)
        image, label = dice.pick(self.splits[split]).outlined()
        mask = label.numbers() if self.instances else label.mask.view(np.uint8)
        return self.cropper(dice, image, mask)

    def negatives(self) -> Iterator[np.ndarray]:
        pairs = (example.read() for example in self.splits[VALIDATION])
        return (image for image, label in pairs if not label.mask.any())

    def sources(self, split: str) -> set[str]:
        return {source for example in self.splits[split] for source in example.sources}

    def withhold(self, files: set[str]) -> None:
        held = self.splits[VALIDATION]
        held[:] = [each for each in held if files.isdisjoint(map(source_file, each.sources))]

    def record(self) -> Any:
        contents = [
            [(example.sources[0], example.label and example.label.digest()) for example in split]
            for split in self.splits.values()
        ]
        return content_hash(repr(contents).encode())


class BackgroundFeed:
    """Backgrounds as they are, to show what is not fire."""

    def __init__(self, backgrounds: Backgrounds, cropper: Cropper, seed: int) -> None:
        self._backgrounds, self._cropper, self._seed = backgrounds, cropper, seed
        self._splits: dict[str, list[list[str]]] = {TRAIN: [], VALIDATION: []}
        for keys in by_file(backgrounds.groups):
            held = source_file(keys[0]) in backgrounds.held
            self._splits[VALIDATION if held else TRAIN].append(keys)

    def has(self, split: str) -> bool:
        return bool(self._splits[split])

    def crop(self, index: int, split: str) -> Crop:
        dice = Dice(self._seed, index)
        image = self._backgrounds.read(dice.pick(dice.pick(self._splits[split])))
        return self._cropper(dice, image, np.zeros(image.shape[:2], np.uint8))

    def negatives(self) -> Iterator[np.ndarray]:
        return _in_turn(self._backgrounds, self._splits[VALIDATION])

    def sources(self, split: str) -> set[str]:
        return {*chain.from_iterable(self._splits[split])}

    def withhold(self, files: set[str]) -> None:
        kin, held = self._backgrounds.sharing_a_scene(files), self._splits[VALIDATION]
        held[:] = [keys for keys in held if source_file(keys[0]) not in kin]

    def record(self) -> Any:
        return content_hash(repr(self._splits).encode())


def _in_turn(backgrounds: Backgrounds, files: Sequence[Sequence[str]]) -> Iterator[np.ndarray]:
    """One picture from each file, and then further frames of the videos."""
    rounds = zip_longest(*(spaced(keys, _NEGATIVE_FRAMES) for keys in files))
    return map(backgrounds.read, filter(None, chain.from_iterable(rounds)))
