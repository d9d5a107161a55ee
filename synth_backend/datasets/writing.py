"""Writing a dataset in fixed chunks, so that any number of workers and restarts give one result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..parallel import background_writer, parallel_map
from ..progress import Progress
from ..storage.files import atomic, discard, write_bytes, write_json_lines
from ..storage.images import encode_image, write_image, write_mask
from ..storage.locks import Shard
from ..storage.output import OutputFormat
from ..storage.videos import video_writer
from .images import read_image
from .sample import Sample
from .splits import TRAIN

MANIFEST = "manifest.jsonl"
PARTS = ("images", "masks", "instances", "smoke")  # a sample has a file in each
DATASET = OutputFormat(
    "dataset.json",
    "flamesynth-dataset",
    1,
    lambda job: (
        r"(images|masks|instances|smoke)/(?P<name>.+)\.(jpg|png)"
        r"|chunks/\d{7}\.jsonl|manifest\.jsonl" + r"|video\.mp4" * ("video" in job)
    ),
    lambda job: job.get("count", 0) * (2 if job.get("fire_free") else 1),  # a scene's twins
)

Rows = Iterable[Mapping[str, Any]]


def has_manifest(folder: Path) -> bool:
    """Whether every shard of the folder's job is done."""
    return (folder / MANIFEST).exists()


@dataclass(frozen=True)
class Chunks:
    """The manifest of `count` samples. A chunk counts once its rows are committed."""

    folder: Path
    count: int
    _: KW_ONLY
    chunk_size: int = 16

    def pending(self, shard: Shard = (0, 1)) -> list[range]:
        """The indices of each of this shard's unfinished chunks."""
        if has_manifest(self.folder):
            return []
        mine = self._chunks()[shard[0] :: shard[1]]
        return [chunk for chunk in mine if not self._rows_path(chunk).exists()]

    def fill(
        self,
        make: Callable[[range], Rows],
        shard: Shard,
        workers: int | None,
        ray: str | None,
        progress: Progress,
    ) -> None:
        """Do this shard's unfinished chunks. `make` writes one's files, and gives its rows."""
        chunks = self.pending(shard)
        finished = parallel_map(partial(self._fill, make), chunks, workers, ray)
        indices = (index for chunk in finished for index in chunk)
        for _ in progress(indices, sum(map(len, chunks)), "image"):
            pass
        self.finish()

    def commit(self, chunk: range, rows: Rows) -> None:
        write_json_lines(self._rows_path(chunk), rows)

    def finish(self) -> None:
        """Merge the chunks into the manifest, if every shard is done."""
        if self.pending():
            return
        parts = [self._rows_path(chunk) for chunk in self._chunks()]
        try:
            if not has_manifest(self.folder):
                with atomic(self.folder / MANIFEST) as merging, merging.open("wb") as manifest:
                    manifest.writelines(part.read_bytes() for part in parts)
        except FileNotFoundError:
            if not has_manifest(self.folder):  # or else another shard got there first
                raise
        for part in parts:
            discard(part)
        with suppress(OSError):
            parts[0].parent.rmdir()

    def _fill(self, make: Callable[[range], Rows], chunk: range) -> range:
        self.commit(chunk, make(chunk))
        return chunk

    def _chunks(self) -> list[range]:
        starts = range(0, self.count, self.chunk_size)
        return [range(start, min(start + self.chunk_size, self.count)) for start in starts]

    def _rows_path(self, chunk: range) -> Path:
        return self.folder / "chunks" / f"{chunk.start:07d}.jsonl"


@dataclass(frozen=True)
class DatasetWriter(Chunks):
    """The files of a dataset."""

    suffix: str  # of the images

    def image_path(self, index: int) -> Path:
        return self.folder / "images" / f"{index:07d}{self.suffix}"

    def write(
        self, index: int | str, sample: Sample, split: str, sources: Iterable[str]
    ) -> dict[str, Any]:
        """Save one sample under its number or name, and return the start of its manifest row."""
        name = index if isinstance(index, str) else f"{index:07d}"
        labels = (
            (write_mask, "masks", sample.mask),
            (write_image, "instances", sample.instances),
            (write_mask, "smoke", sample.smoke),
        )
        for write, part, label in labels:
            path = self.folder / part / f"{name}.png"
            if label.any():
                write(path, label)
            else:
                write_bytes(path, _blank_label(label.shape))
        write_image(self.folder / "images" / f"{name}{self.suffix}", sample.image)
        fires = (sample.instances == n for n in range(1, int(sample.instances.max()) + 1))
        return {
            "id": name,
            "split": split,
            "size": sample.instances.shape[::-1],
            "boxes": [cv2.boundingRect(fire.view(np.uint8)) for fire in fires],
            "sources": sorted(set(sources)),
        }


@lru_cache(16)
def _blank_label(shape: tuple[int, ...]) -> bytes:
    """Many labels are empty, and take as long to encode as any."""
    return encode_image(np.zeros(shape, np.uint8), ".png")


def write_video_dataset(
    out: Path,
    count: int,
    frame_rate: float,
    sources: Sequence[str],
    frames: Iterable[Callable[[], Sample]],
    progress: Progress,
) -> None:
    """Write video.mp4 and every frame. Of `frames`, only those not written before are called."""
    if has_manifest(out):
        return
    writer, rows = DatasetWriter(out, count, ".png"), list[dict[str, Any]]()
    pending = {index: chunk for chunk in writer.pending() for index in chunk}

    def write(index: int, frame: Callable[[], Sample]) -> None:
        if index not in pending:
            add_frame(read_image(writer.image_path(index)))
            return
        sample = frame()
        add_frame(sample.image)
        rows.append(
            {**writer.write(index, sample, TRAIN, sources), "time": round(index / frame_rate, 4)}
        )
        if index == pending[index][-1]:
            writer.commit(pending[index], rows)
            rows.clear()

    with (
        video_writer(out / "video.mp4", frame_rate) as add_frame,
        background_writer(write, 2) as write_later,
    ):
        for index, frame in zip(progress(range(count), count, "frame"), frames, strict=False):
            write_later(index, frame)
    writer.finish()
