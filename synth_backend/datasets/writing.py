"""Writing a dataset in fixed chunks, so that any number of workers and restarts give one result."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .files import atomic, write_json_lines
from .images import write_image, write_mask
from .output import OutputFormat, Shard

MANIFEST = "manifest.jsonl"
DATASET = OutputFormat(
    "dataset.json",
    "flamesynth-dataset",
    1,
    r"(images|masks|instances|smoke)/\d{7}\.(jpg|png)|chunks/\d{7}\.jsonl|manifest\.jsonl|video\.mp4",
)


@dataclass(frozen=True)
class Sample:
    """A picture and its labels."""

    image: np.ndarray  # (H, W, 3) uint8 sRGB
    instances: np.ndarray  # (H, W) uint8: 0, or the number of the fire, from 1 without gaps
    smoke: np.ndarray  # (H, W) bool

    @property
    def mask(self) -> np.ndarray:
        """(H, W) bool: the flame."""
        return self.instances > 0


@dataclass(frozen=True)
class DatasetWriter:
    """The files of a dataset of `count` samples. A chunk counts once its rows are committed."""

    folder: Path
    count: int
    suffix: str  # of the images
    chunk_size: int = 16

    def pending(self, shard: Shard = (0, 1)) -> list[range]:
        """The indices of each of this shard's unfinished chunks."""
        if (self.folder / MANIFEST).exists():
            return []
        mine = self._chunks()[shard[0] :: shard[1]]
        return [chunk for chunk in mine if not self._rows_path(chunk).exists()]

    def image_path(self, index: int) -> Path:
        return self.folder / "images" / f"{index:07d}{self.suffix}"

    def write(
        self, index: int, sample: Sample, split: str, sources: Iterable[str]
    ) -> dict[str, Any]:
        """Save one sample, and return the start of its manifest row."""
        name = f"{index:07d}"
        write_mask(self.folder / "masks" / f"{name}.png", sample.mask)
        write_image(self.folder / "instances" / f"{name}.png", sample.instances)
        write_mask(self.folder / "smoke" / f"{name}.png", sample.smoke)
        write_image(self.image_path(index), sample.image)
        fires = (sample.instances == n for n in range(1, int(sample.instances.max()) + 1))
        return {
            "id": name,
            "split": split,
            "size": sample.instances.shape[::-1],
            "boxes": [cv2.boundingRect(fire.view(np.uint8)) for fire in fires],
            "sources": sorted(set(sources)),
        }

    def commit(self, chunk: range, rows: Iterable[Mapping[str, Any]]) -> None:
        write_json_lines(self._rows_path(chunk), rows)

    def finish(self) -> None:
        """Merge the chunks into the manifest, if every shard is done."""
        if self.pending():
            return
        parts = [self._rows_path(chunk) for chunk in self._chunks()]
        try:
            if not (self.folder / MANIFEST).exists():
                with atomic(self.folder / MANIFEST) as partial, partial.open("wb") as manifest:
                    manifest.writelines(part.read_bytes() for part in parts)
        except FileNotFoundError:
            if not (self.folder / MANIFEST).exists():  # or else another shard got there first
                raise
        for part in parts:
            part.unlink(missing_ok=True)
        with suppress(OSError):
            parts[0].parent.rmdir()

    def _chunks(self) -> list[range]:
        starts = range(0, self.count, self.chunk_size)
        return [range(start, min(start + self.chunk_size, self.count)) for start in starts]

    def _rows_path(self, chunk: range) -> Path:
        return self.folder / "chunks" / f"{chunk.start:07d}.jsonl"
