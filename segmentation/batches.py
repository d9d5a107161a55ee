"""Assembling batches from feeds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from synth_backend.datasets.splits import TRAIN

from .feeds import Crop, Feed

Batch = tuple[torch.Tensor, torch.Tensor]  # (B, S, S, 3) uint8 sRGB, and (B, S, S) bool


@dataclass
class Batches(Dataset[Batch]):
    """The batch of each step, drawn from the feeds in proportion to their weights."""

    feeds: Sequence[tuple[Feed, float]]
    size: int
    seed: int
    threads: int

    def __getitem__(self, step: int) -> Batch:
        return self.gather(range(step * self.size, (step + 1) * self.size), TRAIN)

    def gather(self, indices: range, split: str) -> Batch:
        shares = np.array([weight * feed.has(split) for feed, weight in self.feeds], float)
        rng = np.random.default_rng([indices.start, self.seed])
        chosen = rng.choice(len(shares), len(indices), p=shares / shares.sum())

        def crop(index: int, feed: int) -> Crop:
            return self.feeds[feed][0].crop(index, split)

        with ThreadPoolExecutor(self.threads) as pool:
            images, masks = zip(*pool.map(crop, indices, chosen), strict=True)
        return torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(masks))
