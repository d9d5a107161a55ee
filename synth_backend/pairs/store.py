"""A folder of pairs: writing one, and reading them back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.annotation import Annotation, grouped
from ..datasets.images import read_image
from ..datasets.manifest import MANIFEST, manifest_rows
from ..datasets.splits import TRAIN, VALIDATION
from ..errors import InputError
from ..provenance import RealFire, inherited
from ..resizing import size_of
from ..storage.hashes import content_hash, file_hash
from ..storage.images import write_image, write_mask
from ..storage.output import OutputFormat
from .region import Region

PAIRS = OutputFormat(
    "pairs.json",
    "flamesynth-pairs",
    1,
    r"(backgrounds|inputs|targets|masks|local|support|scarred)/(?P<name>\d{7})\.png"
    r"|chunks/\d{7}\.jsonl|manifest\.jsonl",
    lambda job: job.get("count", 0),
)


@dataclass(frozen=True)
class Pair:
    """Pictures are (H, W, 3) uint8 sRGB."""

    background: np.ndarray
    target: np.ndarray  # with the fire and its light
    mask: np.ndarray  # (H, W) bool
    flame: np.ndarray  # the picture that the flame is cut from
    # For the placer, from renders: (h, w) uint8, 0 where no fire can stand, and elsewhere the
    # share of the picture's height that one metre fills, in 255ths.
    support: np.ndarray | None = None
    scarred: np.ndarray | None = None  # and from photographs: with decoy regions inpainted too


def write_pair(folder: Path, index: int, pair: Pair, split: str, source: str) -> dict[str, Any]:
    """Save one pair, and return its manifest row."""
    name, size = f"{index:07d}", size_of(pair.mask)
    boxes, local = [fire.box for fire in grouped(pair.mask)], np.zeros_like(pair.mask)
    for box in boxes:
        local[Region.around(box).window(size)] = True
    pictures = {
        "backgrounds": pair.background,
        "inputs": np.where(pair.mask[..., None], pair.flame, pair.background),  # FGL-GAN's Eq. 10
        "targets": pair.target,
        "support": pair.support,
        "scarred": pair.scarred,
    }
    for part, picture in pictures.items():
        if picture is not None:
            write_image(folder / part / f"{name}.png", picture)
    write_mask(folder / "masks" / f"{name}.png", pair.mask)
    write_mask(folder / "local" / f"{name}.png", local)
    return {"id": name, "split": split, "size": size, "boxes": boxes, "sources": [source]}


@dataclass(frozen=True)
class StoredPair:
    folder: Path
    name: str
    source: str

    def has(self, part: str) -> bool:
        return self._path(part).exists()

    def picture(self, part: str) -> np.ndarray:
        return read_image(self._path(part))

    def fires(self) -> Annotation:
        return Annotation.of_mask(self.picture("masks")[..., 0] > 127)

    def _path(self, part: str) -> Path:
        return self.folder / part / f"{self.name}.png"


@dataclass(frozen=True)
class PairSet:
    """The pairs of one or more folders."""

    splits: dict[str, list[StoredPair]]
    real_fire: RealFire
    digest: str

    @classmethod
    def open(cls, folders: Sequence[Path]) -> "PairSet":
        if not folders:
            raise InputError("give a folder that `flamesynth pairs` wrote.")
        splits: dict[str, list[StoredPair]] = {TRAIN: [], VALIDATION: []}
        ancestry, hashes = [], []
        for folder in folders:
            if not PAIRS.marks(folder):
                raise InputError(f"{folder} holds no pairs; make some with `flamesynth pairs`.")
            record = PAIRS.read(folder)
            for row in manifest_rows(folder):
                pair = StoredPair(folder, row["id"], row["sources"][0])
                splits[TRAIN if row["split"] == TRAIN else VALIDATION].append(pair)
            ancestry.append(record.get("real_fire", "unknown"))
            hashes += [file_hash(folder / MANIFEST), repr(record.get("job"))]
        trained = {pair.source for pair in splits[TRAIN]}
        splits[VALIDATION] = [pair for pair in splits[VALIDATION] if pair.source not in trained]
        if not splits[TRAIN]:
            splits = {TRAIN: splits[VALIDATION], VALIDATION: []}
        if not splits[TRAIN]:
            raise InputError(f"{folders[0]} holds no pairs; make some with `flamesynth pairs`.")
        return cls(splits, inherited(ancestry), content_hash(repr(hashes).encode()))
