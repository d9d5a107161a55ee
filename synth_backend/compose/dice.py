"""Drawing from the config's chances and ranges."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from ..settings import Range

Item = TypeVar("Item")


class Dice:
    """A generator for one part of one sample."""

    def __init__(self, *key: int) -> None:
        self.rng = np.random.default_rng(key)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def even(self, span: Range) -> float:
        return span[0] + (span[1] - span[0]) * self.rng.random()

    def log(self, span: Range) -> float:
        """Even in the logarithm. A range from 0 starts at a thousandth of its top."""
        low, high = span[0] or span[1] / 1000, span[1]
        return low * math.pow(high / low, self.rng.random()) if high else 0.0

    def around(self, spread: float) -> float:
        """A normal deviate."""
        return spread * self.rng.standard_normal()

    def count(self, another: float, most: int) -> int:
        """One, and then one more with the chance `another`, up to `most`."""
        count = 1
        while count < most and self.chance(another):
            count += 1
        return count

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]

    def seed(self) -> int:
        return int(self.rng.integers(2**31))


class Part(IntEnum):
    """Each part of a recipe has dice of its own, so that changing its ranges leaves the rest."""

    KIND, BACKGROUND, FIRES, SMOKE, LIGHT, DECOYS, CAMERA, NOISE, ORDER = range(9)


class Key(NamedTuple):
    """What every random choice in a sample follows from."""

    seed: int
    number: int  # the sample's index
    attempt: int = 0

    def dice(self, part: Part) -> Dice:
        return Dice(self.seed, self.number, int(part), self.attempt)

    def rolls(self) -> list[float]:
        """Two numbers from 0 to 1 that hold for every attempt: for having a fire, and the split."""
        return list(Dice(self.seed, self.number, int(Part.KIND)).rng.random(2).tolist())
