"""Segmentation as a task of the training harness: the step, and validation."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, outlined
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.resizing import size_of
from synth_backend.storage.images import write_image
from synth_backend.training.curves import Row
from synth_backend.training.harness import Update
from synth_backend.training.loading import Batch, gathered

from .detector import Detector
from .metrics import Counts, scores
from .mixture import Mixture
from .model import Segmenter
from .networks.interface import Prediction
from .regions import FEWEST_PICTURES, calibrated, confident_regions
from .rule import AlarmRule

_REVIEWED, _SHOWN = 128, 24  # crops
_MOST_NEGATIVES = 400  # the most fire-free pictures that set the threshold
_CLOSE_WORK = 2000  # in first looks: large pictures cost much, so fewer of them are taken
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
        predictions = [
            each
            for at in range(0, _REVIEWED, 8)
            for each in self.network.predict(images[at : at + 8])
        ]
        validates = self._data.has(VALIDATION)
        if final and validates:
            self.network.logit_threshold.fill_(self._calibrated(predictions, masks))
        logit_threshold = float(self.network.logit_threshold)
        found = [
            (image, mask, confident_regions(prediction.logits.cpu().numpy(), logit_threshold))
            for image, mask, prediction in zip(images, masks, predictions, strict=True)
        ]
        tiles = [outlined(outlined(i, m, LABEL), f, PREDICTION) for i, m, f in found[:_SHOWN]]
        write_image(run / "samples.jpg", contact_sheet(tiles, 6))
        iou = scores([Counts.of(f, m) for _, m, f in found])["iou"]
        return {"validation_iou": iou} if validates and iou is not None else {}

    @cached_property
    def _reviewed(self) -> Batch:
        split = VALIDATION if self._data.has(VALIDATION) else TRAIN
        return gathered(partial(self._data.crop, split=split), range(_REVIEWED))

    def _calibrated(self, predictions: Sequence[Prediction], masks: np.ndarray) -> float:
        """The threshold, by `evaluate`'s rule on what `predict` would report."""
        # Counting first spares close looks at pictures that are too few to be used.
        if sum(1 for _ in islice(self._data.negatives(), FEWEST_PICTURES)) < FEWEST_PICTURES:
            return 0.0
        detector, rule, view = (
            Detector(self.network, 0.0),
            AlarmRule(),
            self.network.architecture.view,
        )
        fires = [
            rule.level_on_fire(
                detector.first_look(prediction, size_of(mask)), Annotation.of_mask(mask)
            )
            for prediction, mask in zip(predictions, masks, strict=True)
            if mask.any()
        ]
        fire_free, work = [], 0.0
        for picture in islice(self._data.negatives(), _MOST_NEGATIVES):
            fire_free.append(rule.level(detector.find(picture)))
            work += sum((side / view) ** 2 for side in detector.close_sides(picture))
            if work > _CLOSE_WORK and len(fire_free) >= FEWEST_PICTURES:
                break
        return calibrated(fire_free, fires)
