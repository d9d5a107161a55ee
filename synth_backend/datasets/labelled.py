"""Opening a dataset: images/ with masks/, COCO JSON, or YOLO folders."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..parallel import threaded_map
from ..provenance import RealFire
from .coco import coco_files, read_coco
from .example import Example
from .files import file_hash
from .images import named_files, named_images, read_image
from .masks import MaskFile, require_one_class
from .output import OutputFormat
from .splits import SPLITS, TRAIN, VALIDATION, fingerprint, held_out, near_duplicate_groups
from .writing import DATASET, MANIFEST
from .yolo import is_yolo, read_yolo

# The marker is hidden, so that tools which look for the one JSON file find the annotations.
EXPORT = OutputFormat(
    ".flamesynth.json",
    "flamesynth-export",
    1,
    r"data\.yaml|annotations/instances_(train|val|test)\.json|ImageSets/\w+/(train|val|trainval|test)\.txt"
    r"|(?:(?:images|labels)(?:/(?:train|val|test))??|JPEGImages|Annotations|Segmentation(?:Class|Object))"
    r"/(?P<name>[^/]+)\.(?:jpg|png|txt|xml)",
)
_MASK_SUFFIXES = ("", "_mask", "_gt")


@dataclass(frozen=True)
class Dataset:
    folder: Path
    examples: dict[str, Example]  # by relative path without the suffix
    real_fire: RealFire = "unknown"
    synthetic: bool = False
    record: Mapping[str, Any] = field(default_factory=dict)  # dataset.json, if it is our own

    @classmethod
    def open(
        cls, source: Path, fire_class: Collection[str] = (), unmasked: bool = False
    ) -> "Dataset":
        """`source` is a folder, a COCO file or a data.yaml. See `read_mask` for `fire_class`.

        With `unmasked`, an image that lacks its mask is no error, and has no label.
        """
        if _has_masks(source):
            return _with_masks(source, tuple(fire_class), unmasked)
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
        by_file = {example.image: example for example in found}
        root = Path(os.path.commonpath([path.parent for path in by_file]))
        examples = {name: by_file[path] for name, path in named_files([*by_file], root).items()}
        folder = source.parent if suffix else source
        return cls(folder, examples, *_exported_provenance(folder, examples))

    def require_outlines(self) -> None:
        """Refuse boxes, and damaged label files, now and not in the middle of a job."""
        for example in self.examples.values():
            if example.label and not isinstance(example.label, MaskFile):
                example.outlined()

    @property
    def masked(self) -> bool:
        """Whether its labels are mask files."""
        return _has_masks(self.folder)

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
        DATASET.marks(source) or _has_masks(source) or is_yolo(source) or bool(coco_files(source))
    )


def _has_masks(folder: Path) -> bool:
    return (folder / "images").is_dir() and (folder / "masks").is_dir()


def split_up(examples: Sequence[Example]) -> list[Example]:
    """The examples, each with a split and with its own content id as its first source.

    Those that have no split yet are split so that near-duplicates stay together.
    """
    ids = list(threaded_map(file_hash, (example.image for example in examples)))
    loose = {key: e.image for key, e in zip(ids, examples, strict=True) if not e.split}
    prints = threaded_map(lambda path: fingerprint(read_image(path, 64)), loose.values())
    kept = held_out(near_duplicate_groups(dict(zip(loose, prints, strict=True))))
    return [
        replace(
            e, split=e.split or (VALIDATION if key in kept else TRAIN), sources=(key, *e.sources)
        )
        for key, e in zip(ids, examples, strict=True)
    ]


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


def _with_masks(folder: Path, fire_class: tuple[str, ...], unmasked: bool) -> Dataset:
    record = DATASET.read(folder) if DATASET.marks(folder) else {}
    job, rows = record.get("job", {}), manifest_rows(folder) if record else ()
    manifest = {row["id"]: (row["split"], tuple(row["sources"])) for row in rows}
    masks, examples, foreign = named_images(folder / "masks"), {}, []
    for name, image in named_images(folder / "images").items():
        if name.endswith(image.name):
            raise InputError(f"{image} shares its stem with another image; rename one.")
        mask = next((masks[name + end] for end in _MASK_SUFFIXES if name + end in masks), None)
        if mask is None and unmasked:
            examples[name] = Example(image)
            continue
        if mask is None:
            raise InputError(f"{image} needs exactly one mask: {folder / 'masks' / name}.png.")
        if name in manifest:
            numbers = folder / "instances" / f"{name}.png"
            label = MaskFile(mask, (), numbers if numbers.exists() else None)
            examples[name] = Example(image, label, *manifest[name])
        elif "compositor" in job and re.fullmatch("[0-9]{7}", name) and int(name) < job["count"]:
            raise InputError(f"{folder / MANIFEST} has lost the row, and so the split, of {name}.")
        else:
            examples[name] = Example(image, MaskFile(mask, fire_class))
            foreign.append(mask)
    require_one_class(foreign, fire_class)
    real_fire = record.get("real_fire", "unknown")
    return Dataset(
        folder,
        examples,
        "unknown" if foreign and real_fire == "none" else real_fire,
        record.get("synthetic", bool(record)),
        record,
    )


def _exported_provenance(folder: Path, examples: dict[str, Example]) -> tuple[RealFire, bool]:
    """What `export` noted, as long as nobody has added pictures of their own."""
    record = EXPORT.read(folder) if EXPORT.marks(folder) else {}
    ours = {example.image.stem for example in examples.values()} <= set(record.get("names", ()))
    found: RealFire = record.get("real_fire", "unknown")
    return found if ours or found == "real" else "unknown", record.get("synthetic", False)
