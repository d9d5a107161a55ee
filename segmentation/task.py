"""Segmentation as a task of the training harness: batches, the loss, and validation."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from synth_backend.compose.dice import Dice
from synth_backend.datasets.images import write_image
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, outlined
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.parallel import cores
from synth_backend.training.curves import Row
from synth_backend.training.device import autocast
from synth_backend.training.harness import Update

from .feeds import Feed
from .metrics import Counts, scores
from .model import Segmenter

Batch = tuple[torch.Tensor, torch.Tensor]  # (B, S, S, 3) uint8 and (B, S, S) bool

_REVIEWED, _SHOWN = 96, 24  # crops
_ENCODER_RATE = 0.4  # of the decoder's: the encoder already knows something
_MOST_LOADERS = 12


@dataclass
class Batches(Dataset[Batch]):
    """The batch of each step, drawn from feeds in proportion to their weights."""

    feeds: Sequence[tuple[Feed, float]]
    size: int
    seed: int
    threads: int

    def __getitem__(self, step: int) -> Batch:
        return self.gather(range(step * self.size, (step + 1) * self.size), TRAIN)

    def gather(self, indices: range, split: str) -> Batch:
        feeds, weights = zip(*(pair for pair in self.feeds if pair[0].count(split)), strict=True)
        shares = np.array(weights) / sum(weights)

        def crop(index: int) -> tuple[np.ndarray, np.ndarray]:
            feed = feeds[Dice(self.seed, index, 1 << 20).rng.choice(len(feeds), p=shares)]
            return feed.crop(index, split, None)

        with ThreadPoolExecutor(self.threads) as pool:
            images, masks = zip(*pool.map(crop, indices), strict=True)
        return torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(masks))


class SegmentationTask:
    def __init__(
        self,
        model: Segmenter,
        feeds: Sequence[tuple[Feed, float]],
        batch: int,
        learning_rate: float,
        seed: int,
        device: torch.device,
    ) -> None:
        self.product: nn.Module = model.to(device)
        self.state = self.product
        self._device = device
        # On a CPU, loader processes would fight the network for cores; threads take turns with it.
        self._loaders = 0 if device.type == "cpu" else min(cores() - 1, _MOST_LOADERS)
        self._batches = Batches(feeds, batch, seed, 1 if self._loaders else min(cores(), batch))
        self.validates = any(feed.count(VALIDATION) for feed, _ in feeds)
        encoder = set(model.net.get_submodule("encoder").parameters())
        groups = [
            {"params": [p for p in model.parameters() if (p in encoder) == inside], "lr": rate}
            for inside, rate in ((True, learning_rate * _ENCODER_RATE), (False, learning_rate))
        ]
        self.optimizers: Sequence[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
        ]

    def batches(self, first_step: int) -> Iterator[Batch]:
        loader = DataLoader(
            self._batches,
            batch_size=None,
            sampler=count(first_step),
            num_workers=self._loaders,
            multiprocessing_context="loky" if self._loaders else None,
            pin_memory=self._device.type == "cuda",
            generator=torch.Generator(),  # leaves the global one as the checkpoint had it
        )
        return iter(loader)

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        images, masks = (part.to(self._device, non_blocking=True) for part in batch)
        pixel_loss, overlap_loss = losses(self.state(images), masks.float())
        update(pixel_loss + overlap_loss, self.optimizers[0])
        return {"pixel_loss": pixel_loss, "overlap_loss": overlap_loss}

    @cached_property
    def _reviewed(self) -> Batch:
        return self._batches.gather(range(_REVIEWED), VALIDATION if self.validates else TRAIN)

    def review(self, run: Path) -> Row:
        images, masks = self._reviewed
        with torch.no_grad(), autocast(self._device):
            found = torch.cat([self.product(part.to(self._device)) > 0 for part in images.split(8)])
        crops = list(zip(images.numpy(), masks.numpy(), found.cpu().numpy(), strict=True))
        tiles = [outlined(outlined(i, m, LABEL), f, PREDICTION) for i, m, f in crops[:_SHOWN]]
        write_image(run / "samples.jpg", contact_sheet(tiles, 6))
        iou = scores([Counts.of(f, m) for _, m, f in crops])["iou"]
        return {"validation_iou": iou} if self.validates and iou is not None else {}


def losses(logits: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Cross-entropy, and a Dice loss taken image by image so that small fires count in full.

    In a fire-free image the Dice term grows with the area called flame, like a false alarm.
    """
    chance = logits.sigmoid()
    slack = 0.002 * masks[0].numel()
    overlap, total = (chance * masks).sum((1, 2)), (chance + masks).sum((1, 2))
    dice = (2 * overlap + slack) / (total + slack)
    return nn.functional.binary_cross_entropy_with_logits(logits, masks), 1 - dice.mean()
