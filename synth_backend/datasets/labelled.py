"""Opening a dataset: images/ with masks/, COCO JSON, or YOLO folders."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..provenance import RealFire
from .coco import coco_files, read_coco
from .example import SPLIT_NAMES, Example
from .exported import as_exported
from .files import visible_files
from .images import IMAGE_SUFFIXES, named_files, named_images
from .masks import MaskFile, mask_files
from .splits import SPLITS
from .writing import DATASET, MANIFEST
from .yolo import is_yolo, read_yolo

MASK_SUFFIXES = ("_mask", "_gt")


@dataclass(frozen=True)
class Dataset:
    folder: Path
    examples: dict[str, Example]  # by relative path without the suffix
    real_fire: RealFire = "unknown"
    synthetic: bool = False
    record: Mapping[str, Any] = field(default_factory=dict)  # dataset.json, if it is our own
    masked: bool = False  # whether its labels are mask files
    guessed: int = 0  # how many of those were guessed from colour

    @classmethod
    def open(
        cls, source: Path, fire_class: Collection[str] = (), unmasked: bool = False
    ) -> "Dataset":
        """`source` is a folder, a COCO file or a data.yaml. See `read_mask` for `fire_class`.

        With `unmasked`, an image that lacks its mask is no error, and has no label.
        """
        if pictures := _images_and_masks(source):
            return _with_masks(source, *pictures, tuple(fire_class), unmasked)
        if DATASET.marks(source):
            raise _unfinished(source)
        suffix = source.suffix.lower() if source.is_file() else None
        if suffix in (".yaml", ".yml") or (source.is_dir() and is_yolo(source)):
            found = read_yolo(source, fire_class)
        else:
            files = [source] if suffix == ".json" else coco_files(source) if source.is_dir() else []
            found = [each for path in files for each in read_coco(path, source, fire_class)]
        if not found:
            raise InputError(
                f"{source} is not a dataset: it needs images/ and masks/ folders, COCO JSON, "
                "or YOLO's images/ and labels/."
            )
        by_file: dict[Path, Example] = {}
        for example in found:
            if (other := by_file.setdefault(example.image, example)) is not example:
                raise InputError(
                    f"{example.image} is both {other.label} and {example.label}; "
                    "give the one file that holds the labels, or move the other out."
                )
        root = Path(os.path.commonpath([path.parent for path in by_file]))
        examples = {name: by_file[path] for name, path in named_files([*by_file], root).items()}
        folder = source.parent if suffix else source
        return cls(folder, *as_exported(folder, examples))

    def require_outlines(self) -> None:
        """Refuse boxes, and damaged label files, now and not in the middle of a job."""
        for example in self.examples.values():
            if example.label and not isinstance(example.label, MaskFile):
                example.outlined()

    @property
    def inputs(self) -> list[Path]:
        """What a command that reads the dataset must not write into."""
        parts = [self.folder / part for part in ("images", "masks", "labels")]
        return (
            parts if parts[0].is_dir() else sorted({e.image.parent for e in self.examples.values()})
        )


def is_dataset(source: Path) -> bool:
    """Whether it has labels, and is not just pictures or a video."""
    if source.is_file():
        return source.suffix.lower() in (".json", ".yaml", ".yml")
    return (
        DATASET.marks(source)
        or is_yolo(source)
        or bool(_images_and_masks(source) or coco_files(source))
    )


def _images_and_masks(folder: Path) -> tuple[dict[str, Path], dict[str, Path]] | None:
    """Each by name: from images/ and masks/, from those in each split's folder, or side by side."""
    if not folder.is_dir():
        return None
    parts = [part for part in sorted(folder.iterdir()) if part.name.casefold() in SPLIT_NAMES]
    for roots in ([folder], parts):
        if roots and all((root / kind).is_dir() for root in roots for kind in ("images", "masks")):
            images, masks = (
                {
                    (root.relative_to(folder) / name).as_posix(): path
                    for root in roots
                    for name, path in named_images(root / kind).items()
                }
                for kind in ("images", "masks")
            )
            return images, masks
    pictures = [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    files = named_files(pictures, folder)
    masks = {name: path for name, path in files.items() if name.endswith(MASK_SUFFIXES)}
    if not any(name.rpartition("_")[0] in files for name in masks):
        return None
    return {name: path for name, path in files.items() if name not in masks}, masks


def manifest_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """The rows of one of our own datasets, one at a time."""
    path = folder / MANIFEST
    if not path.exists():
        raise _unfinished(folder)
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


def _unfinished(folder: Path) -> InputError:
    return InputError(f"{folder} is unfinished; run the command that made it again.")


def _with_masks(
    folder: Path,
    images: dict[str, Path],
    masks: dict[str, Path],
    fire_class: tuple[str, ...],
    unmasked: bool,
) -> Dataset:
    record = DATASET.read(folder) if DATASET.marks(folder) else {}
    job, manifest, guessed = record.get("job", {}), {}, 0
    for row in manifest_rows(folder) if record else ():
        manifest[row["id"]] = (row["split"], tuple(row["sources"]))
        guessed += row.get("mask") == "guessed"
    examples, foreign = {}, {}
    for name, image in images.items():
        if name.endswith(image.name):
            raise InputError(f"{image} shares its stem with another image; rename one.")
        mask = next((masks[name + e] for e in ("", *MASK_SUFFIXES) if name + e in masks), None)
        if mask is None and not unmasked:
            raise InputError(
                f"{image} needs exactly one mask, named {image.stem} or {image.stem}_mask."
            )
        if mask and name in manifest:
            numbers = folder / "instances" / f"{name}.png"
            label = MaskFile(mask, (), numbers if numbers.exists() else None)
            examples[name] = Example(image, label, *manifest[name])
        elif "compositor" in job and re.fullmatch("[0-9]{7}", name) and int(name) < job["count"]:
            raise InputError(f"{folder / MANIFEST} has lost the row, and so the split, of {name}.")
        else:
            top, below, _ = name.casefold().partition("/")
            examples[name] = Example(image, None, SPLIT_NAMES.get(top) if below else None)
            if mask:
                foreign[name] = mask
    for name, label in mask_files(foreign, fire_class).items():
        examples[name] = replace(examples[name], label=label)
    real_fire = record.get("real_fire", "unknown")
    return Dataset(
        folder,
        examples,
        "unknown" if foreign and real_fire == "none" else real_fire,
        record.get("synthetic", bool(record)),
        record,
        masked=True,
        guessed=guessed,
    )
