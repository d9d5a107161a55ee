"""A trained run, ready for pictures of any size."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from synth_backend.datasets.annotation import Annotation, Instance, Size, grouped
from synth_backend.datasets.images import resized, resized_mask, scaled_to, size_of
from synth_backend.errors import require_range
from synth_backend.limits import MAX_SAMPLE_SIDE
from synth_backend.parallel import cores, threaded_map
from synth_backend.training.device import choose_device, for_inference, one_thread_each

from .model import load_segmenter
from .networks.interface import Sight
from .regions import confident_regions

STILL_DETAIL = 2560  # pixels along the longer side of the closest look at a still
_ZOOM = 3.0  # the most from one look to the next; a picture under this many views gets only one
_TILE, _MARGIN = 768, 48  # pixels
_SMALL = 64  # pixels in a close look: a larger flame was plain to the look before
_CPU_FRAMES, _GPU_FRAMES = 2, 16  # in a batch
_CPU_BATCHES, _GPU_BATCHES = 8, 2  # the most that are worked on at once


class Predictor:
    """Images are (H, W, 3) uint8 sRGB. `detail` limits close looks; see `STILL_DETAIL`."""

    def __init__(
        self, run: Path | str, device: str | None = None, detail: int | None = None
    ) -> None:
        if detail is not None:
            require_range("--detail", detail, 0, MAX_SAMPLE_SIDE, "pixels")
        self._device, self._detail = choose_device(device), detail
        self._model, self.about = load_segmenter(Path(run), self._device)
        for_inference(self._model.net.encoder, self._device)
        self._sure = float(self._model.sure)

    def __call__(self, image: np.ndarray, size: Size | None = None) -> np.ndarray:
        """The bool flame mask, at the image's own size or at (width, height)."""
        return self.find(image, size).mask

    def find(self, image: np.ndarray, size: Size | None = None) -> Annotation:
        """The flame mask, and the fires with their scores.

        A score under one half marks a fire that is too doubtful to be in the mask.
        """
        (sight,) = self._model.see(self._model.shown(image)[None])
        return self._found(
            image, sight, size, STILL_DETAIL if self._detail is None else self._detail
        )

    def follow(self, frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Annotation]]:
        """Each frame of a video with what `find` gives, though by default with no close looks."""
        frames, cpu = iter(frames), self._device.type == "cpu"
        batches = iter(lambda: list(islice(frames, _CPU_FRAMES if cpu else _GPU_FRAMES)), [])
        threads = min(cores(), _CPU_BATCHES if cpu else _GPU_BATCHES)
        with one_thread_each():
            for found in threaded_map(self._followed, batches, threads):
                yield from found

    def _followed(self, frames: list[np.ndarray]) -> list[tuple[np.ndarray, Annotation]]:
        sights = self._model.see(np.stack([self._model.shown(frame) for frame in frames]))
        return [
            (frame, self._found(frame, sight, None, self._detail or 0))
            for frame, sight in zip(frames, sights, strict=True)
        ]

    def _found(self, image: np.ndarray, sight: Sight, size: Size | None, detail: int) -> Annotation:
        size = size or size_of(image)
        logits = sight.logits.cpu().numpy()
        mask = self._mask(logits, size)
        fires = self._instances(sight, size) if sight.fires else self._grouped(logits, mask)
        for small in self._close_looks(image, detail):
            if (added := _new_parts(small, mask)).any():
                fires += [replace(fire, score=0.5) for fire in grouped(added)]
                mask |= added
        return Annotation(size, fires, mask)

    def _mask(self, logits: np.ndarray, size: Size) -> np.ndarray:
        kept = confident_regions(logits, self._sure)
        if not kept.any():
            return np.zeros(size[::-1], bool)
        return resized(np.where(kept, logits, -np.abs(logits)), size) > 0

    def _score(self, logit: float) -> float:
        return 1 / (1 + math.exp(min((self._sure - logit) / 2, 50)))

    def _grouped(self, logits: np.ndarray, mask: np.ndarray) -> list[Instance]:
        size = size_of(mask)
        if logits.max() <= 0:
            return []
        enlarged = resized(logits, size)
        doubtful = (logits > 0) & ~confident_regions(logits, self._sure)
        fires = grouped(mask) if mask.any() else []
        if doubtful.any():
            fires += grouped(resized(np.where(doubtful, logits, -np.abs(logits)), size) > 0)
        return [replace(f, score=self._score(enlarged[f.window][f.pixels].max())) for f in fires]

    def _instances(self, sight: Sight, size: Size) -> list[Instance]:
        assert sight.fires
        fires, scores = sight.fires[0].cpu().numpy(), sight.fires[1].logit(1e-6).tolist()
        masks = (resized(logits, size) > 0 for logits in fires)
        return [
            Instance.of(m, self._score(s)) for m, s in zip(masks, scores, strict=True) if m.any()
        ]

    def _close_looks(self, image: np.ndarray, detail: int) -> Iterator[np.ndarray]:
        """Bool masks of the small flames, at ever higher resolutions."""
        view, longest = self._model.architecture.view, max(image.shape[:2])
        closest = min(longest, detail)
        if longest < _ZOOM * view or closest <= view:
            return
        looks = math.ceil(math.log(closest / view, _ZOOM))
        for side in np.geomspace(view, closest, looks + 1)[1:]:
            found = confident_regions(
                self._tiled(resized(image, scaled_to(image, side))), self._sure
            )
            _, parts, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
            yield found & (stats[:, 2:4].max(axis=1) <= _SMALL)[parts]

    def _tiled(self, image: np.ndarray) -> np.ndarray:
        """(H, W) float32 logits, in pieces that bound the memory."""
        logits = np.empty(image.shape[:2], np.float32)
        # Mask R-CNN keeps only so many detections a picture, so its pieces are its own size.
        whole = self._model.architecture.model != "maskrcnn"
        step = _TILE if whole else self._model.architecture.view
        for top in range(0, image.shape[0], step):
            for left in range(0, image.shape[1], step):
                y, x = min(top, _MARGIN), min(left, _MARGIN)
                piece = image[top - y : top + step + _MARGIN, left - x : left + step + _MARGIN]
                seen = self._model.see(piece[None])[0].logits[y : y + step, x : x + step]
                logits[top : top + step, left : left + step] = seen.cpu().numpy()
        return logits


def _new_parts(small: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The parts of `small`, at the size of `mask`, that are not already in it."""
    found = resized_mask(small, size_of(mask))
    count, parts = cv2.connectedComponents(found.view(np.uint8))
    new = np.ones(count, bool)
    new[parts[mask]] = new[0] = False
    return np.asarray(new[parts])
