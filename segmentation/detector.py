"""From a network to scored fires. Prediction and the calibration in training both look this way."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from synth_backend.datasets.annotation import Annotation, Instance, Size, grouped
from synth_backend.defaults import STILL_DETAIL
from synth_backend.resizing import resized, resized_mask, scaled_to, size_of

from .model import Segmenter
from .networks.interface import Prediction
from .regions import confident_regions, region_peaks, score_of

_ZOOM = 3.0  # the most from one look to the next; a picture under this many views gets only one
_MARGIN = 48  # pixels around each tile
_SMALL = 64  # pixels in a close look: a larger flame was plain to the look before


@dataclass(frozen=True)
class Detector:
    """Images are (H, W, 3) uint8 sRGB.

    A result's mask holds the fires that score one half or more. The other fires are doubtful.
    """

    model: Segmenter
    logit_threshold: float  # what some part of a region must pass to be in the mask

    def find(
        self, image: np.ndarray, size: Size | None = None, detail: int = STILL_DETAIL
    ) -> Annotation:
        """The fires at the image's own size or at (width, height)."""
        (prediction,) = self.model.predict(self.model.shown(image)[None])
        return self.closer(self.first_look(prediction, size or size_of(image)), image, detail)

    def first_look(self, prediction: Prediction, size: Size) -> Annotation:
        """The fires that the network saw in one pass."""
        logits = prediction.logits.cpu().numpy()
        mask, fires = np.zeros(size[::-1], bool), []
        for confident, regions in self._tiers(logits):
            shape = resized(np.where(regions, logits, -np.abs(logits)), size) > 0
            fires += self._scored(shape, region_peaks(logits, regions, size))
            mask = shape if confident else mask
        return Annotation(size, self._told_apart(prediction, fires, size), mask)

    def closer(self, found: Annotation, image: np.ndarray, detail: int) -> Annotation:
        """`found`, and the small flames that close looks add. A fire keeps its best score."""
        size, fires, mask = found.size, list(found.fires), found.mask
        for side in self.close_sides(image, detail):
            logits = self._tiled(resized(image, scaled_to(image, side)))
            for confident, regions in self._tiers(logits):
                if not (small := _small_parts(regions)).any():
                    continue
                shape, peaks = resized_mask(small, size), region_peaks(logits, small, size)
                known = mask if confident else mask | Annotation(size, fires).mask
                seen_again, added = shape & known, _new_parts(shape, known)
                fires = [self._rescored(fire, seen_again, peaks) for fire in fires]
                fires += self._scored(added, peaks)
                mask = mask | added if confident else mask
        return Annotation(size, fires, mask)

    def close_sides(self, image: np.ndarray, detail: int = STILL_DETAIL) -> list[float]:
        """The longer side of each close look, in pixels."""
        view, longest = self.model.architecture.view, max(image.shape[:2])
        closest = min(longest, detail)
        if longest < _ZOOM * view or closest <= view:
            return []
        looks = math.ceil(math.log(closest / view, _ZOOM))
        return list(np.geomspace(view, closest, looks + 1)[1:])

    def _tiers(self, logits: np.ndarray) -> Iterator[tuple[bool, np.ndarray]]:
        """The confident regions and then the doubtful ones, each if there are any."""
        if (positive := logits > 0).any():
            confident = confident_regions(logits, self.logit_threshold)
            tiers = ((True, confident), (False, positive & ~confident))
            yield from (tier for tier in tiers if tier[1].any())

    def _scored(self, shape: np.ndarray, peaks: np.ndarray) -> list[Instance]:
        return [
            replace(
                fire, score=score_of(peaks[fire.window][fire.pixels].max(), self.logit_threshold)
            )
            for fire in (grouped(shape) if shape.any() else ())
        ]

    def _rescored(self, fire: Instance, shape: np.ndarray, peaks: np.ndarray) -> Instance:
        shared = peaks[fire.window][shape[fire.window] & fire.pixels]
        best = score_of(shared.max(), self.logit_threshold) if shared.size else 0
        return replace(fire, score=max(fire.score, best))

    def _told_apart(
        self, prediction: Prediction, regions: list[Instance], size: Size
    ) -> list[Instance]:
        """A network's own instances, if it has any, in the place of the scored `regions`.

        The best one on a region takes its score, and none scores more than its region. So the
        instances raise an alarm exactly when the mask does.
        """
        if not prediction.fires:
            return regions
        shapes = (resized(logits, size) > 0 for logits in prediction.fires[0].cpu().numpy())
        ranked = zip(prediction.fires[1].logit(1e-6).tolist(), shapes, strict=True)
        fires, free = [], set(range(len(regions)))
        for logit, shape in ranked:  # the best comes first
            if not shape.any():
                continue
            under = {n for n, r in enumerate(regions) if shape[r.window][r.pixels].any()}
            most = max((regions[n].score for n in under), default=score_of(0, self.logit_threshold))
            inherited = [regions[n].score for n in under & free]
            fires.append(
                Instance.of(
                    shape, max([min(score_of(logit, self.logit_threshold), most), *inherited])
                )
            )
            free -= under
        return fires + [regions[n] for n in sorted(free)]

    def _tiled(self, image: np.ndarray) -> np.ndarray:
        """(H, W) float32 logits, in pieces that bound the memory."""
        logits = np.empty(image.shape[:2], np.float32)
        step = self.model.net.tile_side(self.model.architecture.view)
        for top in range(0, image.shape[0], step):
            for left in range(0, image.shape[1], step):
                y, x = min(top, _MARGIN), min(left, _MARGIN)
                piece = image[top - y : top + step + _MARGIN, left - x : left + step + _MARGIN]
                tile = self.model.predict(piece[None])[0].logits[y : y + step, x : x + step]
                logits[top : top + step, left : left + step] = tile.cpu().numpy()
        return logits


def _small_parts(regions: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(regions.view(np.uint8))
    return np.asarray(regions & (stats[:, 2:4].max(axis=1) <= _SMALL)[parts])


def _new_parts(shape: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The connected parts of `shape` that do not touch `known`."""
    count, parts = cv2.connectedComponents(shape.view(np.uint8))
    new = np.ones(count, bool)
    new[parts[known]] = new[0] = False
    return np.asarray(new[parts])
