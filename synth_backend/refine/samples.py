"""Training samples for a refiner, from pairs."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..compose.dice import Dice
from ..datasets.splits import TRAIN
from ..pairs.region import Region
from ..pairs.store import PairSet
from ..resizing import resized
from ..training.loading import Item
from .config import RefinerConfig

_REPAINT = 0.08
_SCALE_JITTER, _ZOOM = (0.8, 1.25), (0.45, 1.3)  # a zoom over 1 is the whole picture


@dataclass(frozen=True)
class Samples:
    pairs: PairSet
    config: RefinerConfig
    seed: int

    def __call__(self, index: int, split: str = TRAIN) -> Item:
        """Input, target and fire mask, whole and then in the local region, and the map between."""
        dice, config = Dice(self.seed, index), self.config
        pair = dice.pick(self.pairs.splits[split])
        fires = pair.fires()
        (width, height), mask = fires.size, fires.mask.view(np.uint8) * np.uint8(255)
        if not fires.fires or (split == TRAIN and dice.chance(config.fire_free)):
            given = target = pair.picture("backgrounds")
            mask, own = np.zeros_like(mask), np.zeros_like(mask)
            tall = height * dice.log((0.1, 0.4))
            box = (dice.even((0, width - 1)), dice.even((0, height - tall)), 1.0, tall)
        else:
            given, target, own = (
                pair.picture("inputs"),
                pair.picture("targets"),
                np.zeros_like(mask),
            )
            fires.fires[0].paint(own, 255)
            box = fires.fires[0].box
        x, y, wide, tall = box
        # A closer view that still shows the flame's middle, so that flames meet the border too.
        zoom = min(dice.even(_ZOOM), 1) if split == TRAIN else 1
        size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
        left, top = (
            int(np.clip(middle - dice.even((0.1, 0.9)) * shown, 0, whole - shown))
            for middle, shown, whole in zip(
                (x + wide / 2, y + tall / 2), size, fires.size, strict=True
            )
        )
        pictures = [
            p[top : top + size[1], left : left + size[0]] for p in (given, target, mask, own)
        ]
        if split == TRAIN:  # other paint on the same scene; the flame keeps its colours
            paint, flame = np.diag(np.exp(dice.rng.normal(0, _REPAINT, 3))), pictures[2]
            pictures[:2] = (cv2.copyTo(p, flame, cv2.transform(p, paint)) for p in pictures[:2])
        if dice.chance(0.5):
            pictures, x, left = [cv2.flip(p, 1) for p in pictures], left + size[0] - x - wide, 0
        scale = config.local_scale * (dice.log(_SCALE_JITTER) if split == TRAIN else 1)
        region = Region.around((x - left, y - top, wide, tall), max(scale, 1)).with_margin()
        (given, target, mask, own), side = pictures, config.local_side
        inside = np.full(own.shape, 255, np.uint8)
        middle, reach = (
            np.array([region.left, region.top]) + region.side / 2,
            np.divide(size, region.side),
        )
        to_crop = np.column_stack([np.diag(reach), reach - 2 * middle / region.side])
        return (
            *(resized(each, (config.global_side,) * 2) for each in (given, target, mask)),
            *(region.crop(each, side) for each in (given, target, own, inside)),
            to_crop.astype(np.float32),
        )
