"""A trained run, ready for pictures of any size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from synth_backend.datasets.annotation import Annotation, Size
from synth_backend.defaults import STILL_DETAIL, VIDEO_DETAIL
from synth_backend.errors import named, require_range
from synth_backend.limits import MAX_SAMPLE_SIDE
from synth_backend.parallel import cores, threaded_map
from synth_backend.resizing import size_of
from synth_backend.training.device import (
    choose_device,
    for_inference,
    inference_threads,
    one_thread_each,
)

from .detector import Detector
from .model import load_segmenter

_CPU_FRAMES, _GPU_FRAMES = 2, 16  # in a batch
_CPU_BATCHES, _GPU_BATCHES = 8, 2  # the most that are worked on at once


class Predictor:
    """Images are (H, W, 3) uint8 sRGB. `detail` limits close looks; see `STILL_DETAIL`."""

    def __init__(
        self, run: Path | str, device: str | None = None, detail: int | None = None
    ) -> None:
        if detail is not None:
            require_range(named("detail"), detail, 0, MAX_SAMPLE_SIDE, "pixels")
        self._device, self._detail = choose_device(device), detail
        model, self.about = load_segmenter(Path(run), self._device)
        for_inference(model.net.encoder, self._device)
        self._detector = Detector(model, float(model.logit_threshold))
        # Whether validation pictures raised its threshold.
        self.calibrated = bool(model.logit_threshold > 0)

    def __call__(self, image: np.ndarray, size: Size | None = None) -> np.ndarray:
        """The bool flame mask, at the image's own size or at (width, height)."""
        return self.find(image, size).mask

    def find(self, image: np.ndarray, size: Size | None = None) -> Annotation:
        """The flame mask, and the fires with their scores.

        A score under one half marks a fire that is too doubtful to be in the mask.
        """
        detail = STILL_DETAIL if self._detail is None else self._detail
        return self._detector.find(image, size, detail)

    def follow(self, frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Annotation]]:
        """Each frame of a video with what `find` gives, though by default with no close looks."""
        frames, cpu = iter(frames), self._device.type == "cpu"
        batches = iter(lambda: list(islice(frames, _CPU_FRAMES if cpu else _GPU_FRAMES)), [])
        threads = inference_threads(
            self._device, min(cores(), _CPU_BATCHES if cpu else _GPU_BATCHES)
        )
        with one_thread_each():
            for found in threaded_map(self._followed, batches, threads):
                yield from found

    def _followed(self, frames: list[np.ndarray]) -> list[tuple[np.ndarray, Annotation]]:
        detector, detail = self._detector, VIDEO_DETAIL if self._detail is None else self._detail
        predictions = detector.model.predict(
            np.stack([detector.model.shown(frame) for frame in frames])
        )
        return [
            (frame, detector.closer(detector.first_look(prediction, size_of(frame)), frame, detail))
            for frame, prediction in zip(frames, predictions, strict=True)
        ]
