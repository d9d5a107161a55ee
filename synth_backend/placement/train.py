"""`flamesynth train-placer`: fit OSPNet's neck and heads to pairs."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from cachetools import LRUCache

from ..datasets.sheets import contact_sheet, heated
from ..datasets.splits import TRAIN, VALIDATION
from ..defaults import PLACER_BATCH, PLACER_LEARNING_RATE, SEED
from ..pairs.store import PairSet
from ..storage.images import write_image
from ..training.budget import Budget
from ..training.curves import Row
from ..training.device import choose_device
from ..training.harness import Plan, Run, RunRecord, Update, fit
from ..training.loading import Batch, gathered
from .model import BACKBONE, Backbone, OspNet
from .samples import Samples

log = logging.getLogger(__name__)

_REVIEWED, _SHOWN = 48, 18
_REMEMBERED = 3000  # views' features: 1.6 GB


def train_placer(
    pairs: Sequence[Path | str],
    *,
    out: Path | str,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int = PLACER_BATCH,
    learning_rate: float = PLACER_LEARNING_RATE,
    seed: int = SEED,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Train into the folder `out`, and return it. The same call again resumes."""
    plan, hardware = (
        Plan(Budget.of(steps, minutes), batch, learning_rate, seed),
        choose_device(device),
    )
    folders = [Path(path) for path in pairs]
    data, about = PairSet.open(folders), {"task": "placement", "backbone": BACKBONE}
    if not data.splits[VALIDATION]:
        log.warning("There is no validation split: the pairs have too few different sources.")
    torch.manual_seed(seed)
    task = PlacementTask(Samples(data, seed), learning_rate, hardware)
    job = {**about, "data": data.digest}
    run = Run(Path(out), RunRecord(job, about, data.real_fire, folders), overwrite, workers)
    fit(task, plan, run, hardware)
    return run.folder


class PlacementTask:
    def __init__(self, samples: Samples, learning_rate: float, device: torch.device) -> None:
        self.network, self.item = OspNet().to(device), samples
        self.optimizers: Sequence[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                self.network.parameters(), learning_rate, weight_decay=0.1, fused=True
            )
        ]
        self._backbone, self._device = Backbone(device), device
        self._features: LRUCache[tuple[str, int], list[torch.Tensor]] = LRUCache(_REMEMBERED)

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        losses = _losses(self._maps(batch, TRAIN), batch[-1])
        update(losses["place_loss"] + losses["height_loss"], self.optimizers[0])
        return losses

    def weights(self) -> Mapping[str, torch.Tensor]:
        return self.network.state_dict()

    def review(self, run: Path, final: bool) -> Row:
        """The sheet shows the predicted and the true chances, side by side."""
        split, batch = self._reviewed
        with torch.no_grad():
            maps, truth = self._maps(batch, split), batch[-1]
        chances = torch.stack(
            [maps[..., 0].flatten(1).softmax(1).view_as(truth[..., 0]), truth[..., 0]], 1
        )
        shown = zip(batch[1].cpu().numpy()[:_SHOWN], chances.cpu().numpy(), strict=False)
        write_image(
            run / "samples.jpg", contact_sheet([heated(p, c) for p, both in shown for c in both], 6)
        )
        losses = _losses(maps, truth) if split == VALIDATION else {}
        return {f"validation_{name}": loss.item() for name, loss in losses.items()}

    def _maps(self, batch: Batch, split: str) -> torch.Tensor:
        views, pictures, flames, _ = batch
        features = []
        for view, picture in zip(views.tolist(), pictures, strict=True):
            if (split, view) not in self._features:
                self._features[split, view] = self._backbone(picture)
            features.append(self._features[split, view])
        with torch.autocast(self._device.type, enabled=False):
            levels = [torch.stack(level) for level in zip(*features, strict=True)]
        levels = [level.contiguous(memory_format=torch.channels_last) for level in levels]
        maps: torch.Tensor = self.network(self.network.scene(levels), flames)
        return maps

    @cached_property
    def _reviewed(self) -> tuple[str, Batch]:
        split = VALIDATION if self.item.pairs.splits[VALIDATION] else TRAIN
        batch = gathered(partial(self.item, split=split), range(_REVIEWED))
        return split, tuple(part.to(self._device) for part in batch)


def _losses(maps: torch.Tensor, truth: torch.Tensor) -> dict[str, torch.Tensor]:
    """The predicted places' divergence from the true, and the heights' negative likelihood."""
    logit, mean, spread = maps.flatten(1, 2).unbind(-1)
    chance, true_mean, variance = truth.flatten(1, 2).unbind(-1)
    surprise = spread.log() + ((mean - true_mean).square() + variance) / (2 * spread.square())
    return {
        "place_loss": torch.nn.functional.kl_div(
            logit.log_softmax(1), chance, reduction="batchmean"
        ),
        "height_loss": (chance * surprise).sum(1).mean(),
    }
