"""Pairs from labelled photographs, by SynFAGnet's route: cut, inpaint, paste back."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..compose.dice import Dice
from ..datasets.annotation import grouped
from ..datasets.example import Example
from ..datasets.labelled import Dataset
from ..datasets.splits import TEST, TRAIN, fingerprint
from ..datasets.splitting import split_up
from ..errors import InputError
from ..resizing import resized, resized_mask, scaled_to, size_of
from ..storage.hashes import content_hash, file_hash
from .inpainting import inpainted, lama_session
from .store import Pair

_GLOW = 0.2  # of a flame's mean side: how far around it the picture is inpainted too
_MOST_HOLE = 0.6  # of the picture; past that too little is left to inpaint from
_DECOYS, _DECOY_SCALE = 8, (0.5, 1.5)  # the most; and their sides over the hole's
_NEAR_BITS = 6  # of 64


@dataclass(frozen=True)
class PhotoPairs:
    examples: Sequence[Example]
    side: int
    seed: int
    lama: Path | None
    chunk_size = 16

    @classmethod
    def of(cls, dataset: Dataset, side: int, seed: int, lama: Path | None) -> "PhotoPairs":
        """The dataset's usable photographs of fire, less near-duplicates and any test split."""
        if lama:
            lama_session(lama)
        kept, hashes = list[Example](), np.zeros((len(dataset.examples), 64), bool)
        for example in split_up([e for e in dataset.examples.values() if e.split != TEST]):
            image, mask = _shrunk(example, side)
            bits = np.unpackbits(np.frombuffer(fingerprint(image)[0].to_bytes(8), np.uint8))
            new = ((hashes[: len(kept)] != bits).sum(axis=1) > _NEAR_BITS).all()
            if new and 0 < _hole(mask).mean() <= _MOST_HOLE:
                hashes[len(kept)] = bits
                kept.append(example)
        if not kept:
            raise InputError(f"{dataset.folder} has no fire that leaves some background in view.")
        return cls(kept, side, seed, lama)

    @property
    def count(self) -> int:
        return len(self.examples)

    def record(self) -> dict[str, Any]:
        inputs = [(e.split, e.sources[0], e.label and e.label.digest()) for e in self.examples]
        return {"photos": content_hash(repr(inputs).encode()), "side": self.side} | {
            "seed": self.seed,
            "lama": self.lama and file_hash(self.lama),
        }

    def make(self, chunk: range) -> Iterator[tuple[int, Pair, str, str]]:
        for index in chunk:
            example, dice = self.examples[index], Dice(self.seed, index)
            image, mask = _shrunk(example, self.side)
            hole = _hole(mask)
            scarred = background = inpainted(image, hole, self.lama)
            # Scars in other places too, or a placer would only learn to find the scar.
            for _ in range(min(_DECOYS, math.ceil(_MOST_HOLE / hole.mean()))):
                scarred = inpainted(scarred, _moved(hole, dice), self.lama)
            pair = Pair(background, image, mask, image, scarred=scarred)
            yield index, pair, example.split or TRAIN, example.sources[0]


def _shrunk(example: Example, side: int) -> tuple[np.ndarray, np.ndarray]:
    image, label = example.outlined()
    size = scaled_to(image, min(side, max(image.shape[:2])))
    return resized(image, size), resized_mask(label.mask, size)


def _hole(mask: np.ndarray) -> np.ndarray:
    """The flames and the worst of their glow."""
    sides = [np.mean(fire.box[2:]) for fire in grouped(mask)]
    away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(away <= 2 + _GLOW * max(sides)) if sides else mask


def _moved(hole: np.ndarray, dice: Dice) -> np.ndarray:
    """The hole in another place, at another size."""
    x, y, width, height = cv2.boundingRect(hole.view(np.uint8))
    size = np.rint(np.multiply((width, height), [dice.log(_DECOY_SCALE) for _ in range(2)]))
    wide, high = np.clip(size, 1, size_of(hole)).astype(int).tolist()
    top, left = int(dice.even((0, len(hole) - high))), int(dice.even((0, hole.shape[1] - wide)))
    moved, shape = np.zeros_like(hole), np.ascontiguousarray(hole[y : y + height, x : x + width])
    moved[top : top + high, left : left + wide] = resized_mask(shape, (wide, high))
    return moved
