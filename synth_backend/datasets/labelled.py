"""Opening a dataset, whatever the format of its labels."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError, named
from ..provenance import RealFire
from ..storage.media import named_files
from .class_list import ClassList
from .example import Example
from .exported import EXPORT, as_exported
from .formats.coco import coco_files, read_coco
from .formats.labelme import labelme_files, read_labelme
from .formats.listing import Listing, folded
from .formats.mask_folders import images_and_masks, read_masked
from .formats.masks import MaskFile
from .formats.own import Row, read_own
from .formats.ultralytics import is_run_folder
from .formats.voc import read_voc, voc_files
from .formats.voc_masks import CLASSES, OBJECTS
from .formats.yolo_folders import hints_at_yolo, read_yolo, yolo_files
from .manifest import manifest_rows
from .record import DATASET, DatasetRecord

_MASKS, _YOLO, _COCO, _VOC, _LABELME = "masks", "YOLO", "COCO", "Pascal VOC", "LabelMe"
# For each format, files that show a folder to hold it.
_SIGNS: dict[str, Callable[[Listing], list[Path]]] = {
    _MASKS: lambda listing: [*images_and_masks(listing)[1].values()],
    _YOLO: yolo_files,
    _COCO: coco_files,
    _VOC: voc_files,
    _LABELME: labelme_files,
}
_FILES = {".json": _COCO, ".yaml": _YOLO, ".yml": _YOLO, ".data": _YOLO}
_PARTS = ("images", "masks", "labels", "annotations", "imagesets", CLASSES, OBJECTS)
_PREDICTED = ("masks", "smoke", "overlays")


@dataclass(frozen=True)
class Dataset:
    folder: Path
    examples: dict[str, Example]  # by relative path without the suffix
    real_fire: RealFire = "unknown"
    synthetic: bool = False
    record: DatasetRecord | None = None  # if it is our own
    masked: bool = False  # whether its labels are mask files
    guessed: int = 0  # how many of those were guessed from colour

    @classmethod
    def open(
        cls, source: Path, fire_class: Collection[str] = (), unmasked: bool = False
    ) -> "Dataset":
        """`source` is a folder, a COCO file, or a YOLO dataset's YAML or .data file.

        `fire_class` gives flame's classes by name, number or `R,G,B`. With `unmasked`, an image
        that lacks its mask is no error, and has no label.
        """
        if source.is_file() and (kind := _FILES.get(source.suffix.lower())):
            if kind == _COCO:
                return _gathered(source.parent, read_coco(source, fire_class))
            return _gathered(*read_yolo(source, fire_class))
        listing, kind = _only_format(source)
        if kind == _MASKS:
            if DATASET.marks(source):
                return _own(listing, fire_class, unmasked)
            return cls(source, read_masked(listing, fire_class, unmasked), masked=True)
        if kind == _YOLO:
            return _gathered(*read_yolo(listing, fire_class))
        readers = {_COCO: read_coco, _VOC: read_voc, _LABELME: read_labelme}
        return _gathered(source, readers[kind](listing, fire_class))

    @cached_property
    def class_list(self) -> ClassList:
        return ClassList.merged(example.classes for example in self.examples.values())

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that it labels. Any other is unknown in its pictures, and not absent."""
        return tuple(dict.fromkeys(self.class_list.names))

    def require_outlines(self) -> None:
        """Refuse boxes, and damaged label files, now and not in the middle of a job."""
        for example in self.examples.values():
            if example.label and not isinstance(example.label, MaskFile):
                example.outlined()

    @property
    def inputs(self) -> list[Path]:
        """What a command that reads the dataset must not write into."""
        found = self.folder.iterdir() if self.folder.is_dir() else ()
        parts = {path for path in found if folded(path.name) in _PARTS}
        if any(folded(part.name) == "images" for part in parts):
            parts |= {self.folder / "masks", self.folder / "labels"}
        homes = {example.image.parent for example in self.examples.values()}
        return sorted(parts | {home for home in homes if parts.isdisjoint(home.parents)})


def is_dataset(source: Path) -> bool:
    """Whether it has labels, and is not just pictures or a video."""
    if not source.is_dir():
        return source.is_file() and source.suffix.lower() in _FILES
    if DATASET.marks(source):
        return True
    listing = _less_predictions(Listing(source))
    return any(signs(listing) for signs in _SIGNS.values()) or hints_at_yolo(listing)


def _is_predictions(folder: Path) -> bool:
    """Whether `predict` has written in it."""
    marker = folder / "predictions.json"
    return marker.is_file() and b'"flamesynth-predictions"' in marker.read_bytes()


def _less_predictions(listing: Listing) -> Listing:
    """Without the pictures that `predict` wrote, even those that a link leads to."""

    def predicted(path: Path) -> bool:
        above = path.resolve().parents
        return any(folded(up.name) in _PREDICTED and _is_predictions(up.parent) for up in above)

    firsts = {path.parent: path for path in listing.images}
    return listing.without([folder for folder, path in firsts.items() if predicted(path)])


def _only_format(source: Path) -> tuple[Listing, str]:
    """The files of the dataset in a folder, and their format."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    whole = Listing(source, None if source.is_dir() else [])
    listing = _less_predictions(whole)
    # What was made from a dataset may be kept inside it, and is no part of it.
    folders = {
        up for home in {path.parent for path in listing.files} for up in (home, *home.parents)
    }
    below = (folder for folder in folders if len(folder.parts) > len(source.parts))
    made = [up for up in below if EXPORT.marks(up) or DATASET.marks(up) or is_run_folder(up)]
    for files in dict.fromkeys((listing.without(made), listing)):
        found = {kind: shown[0] for kind, signs in _SIGNS.items() if (shown := signs(files))}
        if DATASET.marks(source) and not _is_predictions(source):
            found.setdefault(_MASKS, source / "masks")
        if len(found) > 1:
            kinds = " and ".join(f"{kind} ({path})" for kind, path in found.items())
            raise InputError(
                f"{source} holds labels as {kinds}, which may disagree; "
                "give the YAML or JSON file that you mean, or move the others out."
            )
        if found:
            return files, found.popitem()[0]
    if hints_at_yolo(listing):
        return listing, _YOLO
    if listing is not whole:
        raise InputError(
            f"the masks in {source} were written by `predict`, so they are not the truth; "
            f"give them to `evaluate` as {named('predictions')}, "
            "or check them and copy them to a new folder."
        )
    raise InputError(
        f"{source} is not a dataset: it needs images with masks, COCO JSON, YOLO or Darknet "
        "text files, Pascal VOC XML or LabelMe JSON."
    )


def _gathered(folder: Path, found: list[Example]) -> Dataset:
    if not found:
        raise InputError(f"{folder} is not a dataset: its labels name no image.")
    by_file: dict[Path, Example] = {}
    for example in found:
        place = Path(os.path.normpath(example.image.absolute()))
        if (other := by_file.setdefault(place, example)) is not example:
            raise InputError(
                f"{example.image} is both {other.label} and {example.label}; "
                "give the one file that holds the labels, or move the other out."
            )
    root = Path(os.path.commonpath([path.parent for path in by_file]))
    examples = {name: by_file[path] for name, path in named_files([*by_file], root).items()}
    return Dataset(folder, *as_exported(folder, examples))


def _own(listing: Listing, fire_class: Collection[str], unmasked: bool) -> Dataset:
    record, rows, guessed = DatasetRecord.read(listing.root), {}, 0
    for row in manifest_rows(listing.root):
        rows[row["id"]] = Row.of(row, record)
        guessed += row.get("mask") == "guessed"
    examples = read_own(listing, record, rows, fire_class, unmasked)
    real_fire = record.real_fire
    added = any(example.label and name not in rows for name, example in examples.items())
    return Dataset(
        listing.root,
        examples,
        "unknown" if added and real_fire == "none" else real_fire,
        record.synthetic,
        record,
        masked=True,
        guessed=guessed,
    )
