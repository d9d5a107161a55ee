"""Segmentation as a task of the training harness: batches, the loss, and validation."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path

import loky
import torch
from torch import nn
from torch.utils.data import DataLoader

from synth_backend.datasets.images import write_image
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, outlined
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.parallel import cores
from synth_backend.training.curves import Row
from synth_backend.training.device import autocast
from synth_backend.training.harness import Update

from .batches import Batch, Batches
from .feeds import Feed
from .metrics import Counts, scores
from .model import Segmenter
from .regions import calibrated, confident_regions

_REVIEWED, _SHOWN = 128, 24  # crops
_QUIET = 400  # the most fire-free pictures that set the threshold
_ENCODER_RATE = 0.4  # of the decoder's: the encoder already knows something
_MOST_LOADERS = 12


def loader_processes(device: torch.device) -> int:
    """None on a CPU, where they would fight the network for cores; threads take turns with it."""
    return 0 if device.type == "cpu" else min(cores() - 1, _MOST_LOADERS)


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
        self.network = model.to(device)
        self._device = device
        self._loaders = loader_processes(device)
        threads = 1 if self._loaders else min(cores(), batch)
        self._batches = Batches(feeds, batch, seed, threads)
        self.validates = any(feed.has(VALIDATION) for feed, _ in feeds)
        encoder = set(model.net.encoder.parameters())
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
            multiprocessing_context=loky.backend.get_context("loky") if self._loaders else None,
            pin_memory=self._device.type == "cuda",
            generator=torch.Generator(),  # leaves the global one as the checkpoint had it
        )
        return iter(loader)

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        images, masks = (part.to(self._device, non_blocking=True) for part in batch)
        pixel_loss, overlap_loss = losses(self.network(images), masks.float())
        update(pixel_loss + overlap_loss, self.optimizers[0])
        return {"pixel_loss": pixel_loss, "overlap_loss": overlap_loss}

    @cached_property
    def _reviewed(self) -> Batch:
        split = VALIDATION if self.validates else TRAIN
        return self._batches.gather(range(_REVIEWED), split)

    def review(self, run: Path, final: bool) -> Row:
        images, masks = self._reviewed
        with torch.no_grad(), autocast(self._device):
            parts = [self.network(part.to(self._device)).cpu() for part in images.split(8)]
        crops = list(zip(images.numpy(), masks.numpy(), torch.cat(parts).numpy(), strict=True))
        if final and self.validates:
            feeds = [feed for feed, _ in self._batches.feeds]
            quiet = islice(chain.from_iterable(feed.quiet_pictures() for feed in feeds), _QUIET)
            peaks = [float(logits[mask].max()) for _, mask, logits in crops if mask.any()]
            self.network.sure.fill_(calibrated(map(self.network.look_at, quiet), peaks))
        found = [
            (i, m, confident_regions(logits, float(self.network.sure))) for i, m, logits in crops
        ]
        tiles = [outlined(outlined(i, m, LABEL), f, PREDICTION) for i, m, f in found[:_SHOWN]]
        write_image(run / "samples.jpg", contact_sheet(tiles, 6))
        iou = scores([Counts.of(f, m) for _, m, f in found])["iou"]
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
