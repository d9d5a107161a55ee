"""Assembling batches from feeds, with extra turns for pictures that raise false alarms."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils.data import Dataset

from synth_backend.datasets.splits import TRAIN

from .feeds import Feed

_MINED = 0.25  # share of a batch that goes to hard pictures
_ALARMING = 0.003  # share of a crop wrongly called flame that makes its picture fully hard
_MEMORY = 0.6  # share of a picture's hardness that survives each new look at it


class Order(NamedTuple):
    """What to make: crop number `first + n` shows `pictures[n]`, numbered through all feeds."""

    first: int
    split: str
    pictures: np.ndarray


class Batch(NamedTuple):
    images: torch.Tensor  # (B, S, S, 3) uint8 sRGB
    masks: torch.Tensor  # (B, S, S) bool
    pictures: torch.Tensor  # (B,) as ordered


@dataclass
class Crops(Dataset[Batch]):
    """Fills orders."""

    feeds: Sequence[Feed]
    threads: int

    def __getitem__(self, order: Order) -> Batch:
        starts = np.cumsum([0, *(feed.count(order.split) for feed in self.feeds)])

        def crop(index: int, picture: int) -> tuple[np.ndarray, np.ndarray]:
            feed = int(np.searchsorted(starts, picture, side="right")) - 1
            return self.feeds[feed].crop(index, order.split, picture - starts[feed])

        indices = range(order.first, order.first + len(order.pictures))
        with ThreadPoolExecutor(self.threads) as pool:
            images, masks = zip(*pool.map(crop, indices, order.pictures), strict=True)
        return Batch(
            *(torch.from_numpy(np.stack(part)) for part in (images, masks, order.pictures))
        )


class Picker(nn.Module):
    """Chooses each step's pictures. It is a module so that checkpoints keep what it has learnt."""

    hardness: torch.Tensor

    def __init__(self, feeds: Sequence[tuple[Feed, float]], batch: int, seed: int) -> None:
        super().__init__()
        self._feeds, self._batch, self._seed = feeds, batch, seed
        self.register_buffer("hardness", torch.zeros(sum(feed.count(TRAIN) for feed, _ in feeds)))

    def plain_order(self, number: int, split: str, size: int) -> Order:
        """Pictures drawn from the feeds in proportion to their weights."""
        counts = np.array([feed.count(split) for feed, _ in self._feeds])
        shares = np.array([weight for _, weight in self._feeds]) * (counts > 0)
        rng = np.random.default_rng([self._seed, number])
        feeds = rng.choice(len(counts), size, p=shares / shares.sum())
        return Order(
            number * size, split, (np.cumsum(counts) - counts)[feeds] + rng.integers(counts[feeds])
        )

    def orders(self, first_step: int) -> Iterator[Order]:
        for step in count(first_step):
            order = self.plain_order(step, TRAIN, self._batch)
            hard = np.flatnonzero(self.hardness.numpy() > 0.02)
            if mined := min(int(_MINED * self._batch), len(hard)):
                weights = self.hardness.numpy()[hard].astype(np.float64)
                rng = np.random.default_rng([self._seed, step, 1])
                order.pictures[:mined] = rng.choice(hard, mined, False, weights / weights.sum())
            yield order

    @torch.no_grad()
    def note(self, pictures: torch.Tensor, logits: torch.Tensor, masks: torch.Tensor) -> None:
        """Learn from (B, S, S) logits and float masks which pictures are hard."""
        coarse = nn.functional.max_pool2d(masks[:, None], 8, ceil_mode=True)
        near = nn.functional.max_pool2d(coarse, 5, 1, 2)
        called = nn.functional.avg_pool2d(logits[:, None].sigmoid(), 8, ceil_mode=True)
        wrong = ((called * (1 - near)).mean((1, 2, 3)) / _ALARMING).clamp(max=1).cpu().nan_to_num()
        self.hardness[pictures] = torch.maximum(_MEMORY * self.hardness[pictures], wrong**2)
