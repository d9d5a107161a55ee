"""Training samples for the placer, from pairs."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..compose.dice import Dice
from ..datasets.splits import TRAIN
from ..pairs.store import PairSet
from ..resizing import resized
from ..training.loading import Item
from .model import CELLS, SIDE, silhouette

VIEWS = 2  # of each pair; few enough that the frozen backbone's features can be kept
_ZOOM, _TINT = (0.6, 1.0), 0.12
_METRES, _METRES_SPREAD = 2.2, 0.6  # a fire's usual height, and the spread of its logarithm
_BASE_SPREAD = 0.06  # of the picture, around the base of a photographed fire
_FRAMING, _OPEN_GROUND = (0.25, 0.3), 0.15
_NOTICED = (0.03, 1.2)  # heights over the picture's at which a fire is worth placing


@dataclass(frozen=True)
class Samples:
    pairs: PairSet
    seed: int

    def __call__(self, index: int, split: str = TRAIN) -> Item:
        """A view's number, its picture, a flame's silhouette, and (CELLS, CELLS, 3) truth.

        The truth is the chance of a base in each cell, and the mean and variance of the height's
        logarithm there.
        """
        pairs = self.pairs.splits[split]
        view = int(Dice(self.seed, index).rng.integers(len(pairs) * VIEWS))
        pair, dice = pairs[view // VIEWS], Dice(self.seed, view, 1)
        fires = pair.fires()
        x, y, wide, tall = (
            np.divide(fires.fires[0].box, fires.size * 2) if fires.fires else (0.5, 0.5, 0, 0.3)
        )
        base, shown = np.array([x + wide / 2, y + tall]), dice.rng.uniform(*_ZOOM, 2)
        corner = dice.rng.random(2) * (1 - shown)
        centres = (np.stack(np.meshgrid(*[np.arange(CELLS)] * 2), axis=-1) + 0.5) / CELLS
        if pair.has("support"):
            picture, support = pair.picture("backgrounds"), pair.picture("support")[..., 0]
            columns, rows = (
                ((corner + centres * shown) * support.shape[::-1]).astype(int).transpose(2, 0, 1)
            )
            heights = support[rows, columns] / 255 * _METRES / shown[1]
            chance = (heights > 0) * np.where(
                (heights > _NOTICED[0]) & (heights < _NOTICED[1]), 1, 0.2
            )
            chance = chance * _appeal(support > 0)[rows, columns] * _framing(centres)
            mean, variance = np.log(heights + 1e-3), _METRES_SPREAD**2
        else:
            picture = pair.picture("scarred" if pair.has("scarred") else "backgrounds")
            corner = np.clip(corner, base - shown, base).clip(0, 1 - shown)
            away = np.square(centres - (base - corner) / shown).sum(axis=-1)
            chance, mean, variance = (
                np.exp(-away / (2 * _BASE_SPREAD**2)),
                math.log(tall / shown[1]),
                0,
            )
        truth = np.dstack(np.broadcast_arrays(chance / max(chance.sum(), 1e-9), mean, variance))
        (left, top), (right, bottom) = (
            np.rint(at * fires.size).astype(int) for at in (corner, corner + shown)
        )
        picture = resized(picture[top:bottom, left:right], (SIDE, SIDE))
        picture = cv2.transform(picture, np.diag(np.exp(dice.rng.normal(0, _TINT, 3))))
        flame = silhouette(fires.numbers() == 1)
        parts = (picture, flame, truth.astype(np.float32))
        return np.array(view), *(part[:, ::-1] if view % 2 else part for part in parts)


def _appeal(ground: np.ndarray) -> np.ndarray:
    """Fire needs fuel, so ground at the foot of something counts for more than open ground."""
    upright = np.pad(~ground, [(2, 0), (0, 0)], "edge")[:-2].astype(np.float32)
    return np.asarray(_OPEN_GROUND + cv2.GaussianBlur(upright, (0, 0), 1.5))


def _framing(centres: np.ndarray) -> np.ndarray:
    """A camera is aimed at what matters, so a fire is likelier near the middle."""
    return np.asarray(np.exp(-0.5 * np.square((centres - (0.5, 0.65)) / _FRAMING).sum(axis=-1)))
