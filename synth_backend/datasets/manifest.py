"""A manifest, written in fixed chunks so that any workers and restarts give one result."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..parallel import parallel_map
from ..progress import Progress
from ..storage.files import atomic, discard, write_json_lines
from ..storage.locks import Shard
from .splits import SPLITS

MANIFEST = "manifest.jsonl"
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


def manifest_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """The rows of one of our own datasets, one at a time."""
    path = folder / MANIFEST
    if not path.exists():
        raise InputError(f"{folder} is unfinished; run the command that made it again.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    row = json.loads(line)
                    if not (isinstance(row["id"], str) and isinstance(row["sources"], list)):
                        raise TypeError
                    # An id becomes part of file names, so it may not lead out of their folder.
                    steps = Path(row["id"])
                    if row["split"] not in SPLITS or steps.anchor or ".." in steps.parts:
                        raise ValueError
                    yield row
            except (ValueError, KeyError, TypeError):
                raise InputError(f"line {number} of {path} is damaged.") from None
