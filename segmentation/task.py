"""Segmentation as a task of the training harness: the step, and validation."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from synth_backend.datasets.images import write_image
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, outlined
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.training.curves import Row
from synth_backend.training.harness import Update
from synth_backend.training.loading import Batch, gathered

from .metrics import Counts, scores
from .mixture import Mixture
from .model import Segmenter
from .regions import calibrated, confident_regions

_REVIEWED, _SHOWN = 128, 24  # crops
_QUIET = 400  # the most fire-free pictures that set the threshold
_ENCODER_RATE = 0.4  # of the decoder's: the encoder already knows something


class SegmentationTask:
    def __init__(self, model: Segmenter, data: Mixture, learning_rate: float) -> None:
        self.network, self.item, self._data = model, data.crop, data
        encoder = set(model.net.encoder.parameters())
        groups = [
            {"params": [p for p in model.parameters() if (p in encoder) == inside], "lr": rate}
            for inside, rate in ((True, learning_rate * _ENCODER_RATE), (False, learning_rate))
        ]
        self.optimizers: Sequence[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
        ]

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        losses = self.network.losses(*batch)
        update(torch.stack([*losses.values()]).sum(), self.optimizers[0])
        return losses

    def weights(self) -> Mapping[str, torch.Tensor]:
        return self.network.state_dict()

    def review(self, run: Path, final: bool) -> Row:
        images, masks = self._reviewed[0].numpy(), self._reviewed[1].numpy() > 0
        logits = [
            each for at in range(0, _REVIEWED, 8) for each in self._logits(images[at : at + 8])
        ]
        crops, validates = list(zip(images, masks, logits, strict=True)), self._data.has(VALIDATION)
        if final and validates:
            quiet = map(self.network.shown, islice(self._data.quiet_pictures(), _QUIET))
            peaks = [float(logits[mask].max()) for _, mask, logits in crops if mask.any()]
            self.network.sure.fill_(calibrated((self._logits(q[None])[0] for q in quiet), peaks))
        sure = float(self.network.sure)
        found = [(image, mask, confident_regions(logits, sure)) for image, mask, logits in crops]
        tiles = [outlined(outlined(i, m, LABEL), f, PREDICTION) for i, m, f in found[:_SHOWN]]
        write_image(run / "samples.jpg", contact_sheet(tiles, 6))
        iou = scores([Counts.of(f, m) for _, m, f in found])["iou"]
        return {"validation_iou": iou} if validates and iou is not None else {}

    @cached_property
    def _reviewed(self) -> Batch:
        split = VALIDATION if self._data.has(VALIDATION) else TRAIN
        return gathered(partial(self._data.crop, split=split), range(_REVIEWED))

    def _logits(self, images: np.ndarray) -> list[np.ndarray]:
        return [sight.logits.cpu().numpy() for sight in self.network.see(images)]
