"""What a user has done to a dataset since `paste` wrote it. `refine` must not undo that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..datasets.formats.masks import MaskFile
from ..datasets.images import read_image
from ..datasets.labelled import Dataset
from ..datasets.manifest import MANIFEST, manifest_rows
from ..datasets.record import DATASET
from ..storage.hashes import files_hash
from ..storage.images import encode_image
from ..storage.journal import UNKNOWN
from ..storage.ledger import Entries, changed_files

_ROUNDING = 12  # 8-bit levels by which a patch may differ between two versions of a JPEG library


@dataclass(frozen=True)
class Edits:
    folder: Path
    written: Entries
    changed: frozenset[str]  # relative paths, those of added samples among them
    added: Sequence[str]  # the samples' names

    @classmethod
    def of(cls, dataset: Dataset) -> "Edits":
        folder, written = dataset.folder, DATASET.written(dataset.folder)
        ids = {row["id"] for row in manifest_rows(folder)}
        added = [name for name in dataset.examples if name not in ids]
        theirs = (path.relative_to(folder) for n in added for path in sample_files(dataset, n))
        changed = {*changed_files(folder, written), *(path.as_posix() for path in theirs)}
        return cls(folder, written, frozenset(changed - {DATASET.marker}), added)

    def record(self) -> Mapping[str, Any]:
        """What tells these edits from others."""
        names = sorted(self.changed - {MANIFEST})
        return {"edits": files_hash({name: self.folder / name for name in names})} if names else {}

    def is_changed(self, path: Path) -> bool | None:
        """None if the dataset's ledger cannot tell."""
        name = path.relative_to(self.folder).as_posix()
        if self.written.get(name) == {UNKNOWN}:
            return None
        return name in self.changed or name not in self.written


def sample_files(dataset: Dataset, name: str) -> list[Path]:
    """A sample's image, and then those of its labels that are there."""
    example = dataset.examples[name]
    others = (dataset.folder / part / f"{name}.png" for part in ("instances", "smoke"))
    mask = [example.label.path] if isinstance(example.label, MaskFile) else []
    return [example.image, *mask, *filter(Path.exists, others)]


def shows(path: Path, image: np.ndarray) -> bool:
    """Whether the file is this (H, W, 3) uint8 sRGB picture, as it would have been saved."""
    saved = np.frombuffer(encode_image(image, path.suffix), np.uint8)
    ours, stored = np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))[..., ::-1], read_image(path)
    if ours.shape != stored.shape:
        return False
    return bool(cv2.blur(cv2.absdiff(ours.copy(), stored), (3, 3)).max() <= _ROUNDING)
