"""Pairs from a fixed camera's video, by FGL-GAN's route: a fire-free frame is the background."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..datasets.images import read_image
from ..datasets.splits import TRAIN
from ..errors import InputError, named, require_range
from ..resizing import resized, scaled_to, size_of
from ..storage.hashes import content_hash, file_hash
from ..storage.media import video_files
from ..storage.videos import Video
from .colour_rule import guess_fire_mask
from .store import Pair

_INTERVAL = 0.2  # seconds between pairs
_CHANGE = 24  # 8-bit levels by which a flame differs from what was there before
_DULL = 0.72  # of a flame's usual red, the least in its dull parts; and their most blue over red
_ORANGE = 80  # 8-bit levels of red over blue
_FEWEST = 0.0005  # of the pixels, for a frame to count as burning
_MOST_SHIFT, _LEAST_RESPONSE = 0.01, 0.1  # of the picture's side; phase correlation's response
_BLANK = 3  # 8-bit levels of spread: a fade or a title card


@dataclass(frozen=True)
class VideoPairs:
    scenes: Sequence["_Scene"]
    chunk_size = 16

    @classmethod
    def of(cls, path: Path, side: int, fire_free: float | Path | None) -> "VideoPairs":
        """For a video or a folder of them.

        `fire_free` is a time in each video, or a picture. By default the first such frame.
        """
        return cls([_Scene.of(file, side, fire_free) for file in video_files(path)])

    @property
    def count(self) -> int:
        return sum(len(scene.frames) for scene in self.scenes)

    def record(self) -> dict[str, Any]:
        empty = b"".join(scene.background.tobytes() for scene in self.scenes)
        return {"video": " ".join(s.source for s in self.scenes), "fire_free": content_hash(empty)}

    def make(self, chunk: range) -> Iterator[tuple[int, Pair, str, str]]:
        moments = [(scene, number) for scene in self.scenes for number in scene.frames]
        for index in chunk:
            scene, number = moments[index]
            empty = scene.background
            frame = resized(scene.video.frame(number), size_of(empty))
            yield index, Pair(empty, frame, _flame(frame, empty), frame), TRAIN, scene.source


@dataclass(frozen=True)
class _Scene:
    """One video, its fire-free picture, and the frames that make pairs with that."""

    video: Video
    source: str
    background: np.ndarray
    frames: Sequence[int]

    @classmethod
    def of(cls, path: Path, side: int, fire_free: float | Path | None) -> "_Scene":
        video = Video.open(path)
        first = video.frame(0)
        size = scaled_to(first, min(side, max(first.shape[:2])))
        step = max(1, round(_INTERVAL * video.frame_rate))

        def sampled() -> Iterator[tuple[int, np.ndarray]]:
            return (
                (n, resized(frame, size)) for n, frame in enumerate(video.frames()) if not n % step
            )

        none_free = InputError(
            f"no frame of {path} looks fire-free; give one with {named('fire_free')}."
        )
        if isinstance(fire_free, Path):
            empty = resized(read_image(fire_free), size)
        elif fire_free is not None:
            require_range(
                f"{named('fire_free')} in {path}", fire_free, 0, round(video.times[-1], 3), "s"
            )
            empty = resized(
                video.frame(int(np.abs(np.array(video.times) - fire_free).argmin())), size
            )
        else:
            negatives = (
                f for _, f in sampled() if f.std() > _BLANK and not guess_fire_mask(f).any()
            )
            if (found := next(negatives, None)) is None:
                raise none_free
            empty = found
        burning, seat = {}, np.zeros(size[::-1], bool)
        for number, frame in sampled():
            seat |= (flame := _flame(frame, empty))
            if flame.mean() > _FEWEST:
                burning[number] = _moved(frame, empty)
        if fire_free is None and _smoulders(empty, seat):
            raise none_free
        if not burning:
            raise InputError(f"no frame of {path} shows a flame that the fire-free one lacks.")
        if sum(burning.values()) > len(burning) / 2:
            raise InputError(f"the camera moves in {path}; pairs need a fixed one.")
        return cls(video, file_hash(path), empty, [n for n, moved in burning.items() if not moved])


def _flame(frame: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The colour rule's flame, and the new orange that adjoins it: by day much flame is dull."""
    changed = cv2.absdiff(frame, background).max(axis=2) > _CHANGE
    certain = changed & guess_fire_mask(frame)
    if not certain.any():
        return np.asarray(certain)
    red, _, blue = cv2.split(frame)
    dull = (red > _DULL * np.median(red[certain])) & (blue < _DULL * red)
    count, parts = cv2.connectedComponents((certain | changed & dull).view(np.uint8))
    return np.asarray((np.bincount(parts[certain], minlength=count) > 0)[parts])


def _smoulders(background: np.ndarray, seat: np.ndarray) -> bool:
    """Whether it is orange where the fire burns, as a flame too dull for the colour rule is."""
    red, _, blue = cv2.split(background)
    return bool((seat & (cv2.subtract(red, blue) > _ORANGE)).mean() > _FEWEST / 2)


def _moved(frame: np.ndarray, background: np.ndarray) -> bool:
    a, b = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(np.float32) for each in (frame, background)
    )
    shift, response = cv2.phaseCorrelate(a, b, cv2.createHanningWindow(a.shape[::-1], cv2.CV_32F))
    return bool(response > _LEAST_RESPONSE and np.linalg.norm(shift) > _MOST_SHIFT * max(a.shape))
