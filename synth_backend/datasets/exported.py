"""What an export remembers of the dataset that it came from."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError, named
from ..provenance import RealFire, inherited
from ..storage.files import visible_files
from ..storage.journal import UNKNOWN
from ..storage.output import OutputFormat
from .class_list import ClassList
from .example import Example
from .splits import SPLITS

_SPLIT = f"(?:{'|'.join(SPLITS)})"
_NAME = "(?P<name>[^/]+)"
_COCO = rf"annotations/instances_{_SPLIT}\.json|images/{_NAME}\.(?:jpg|png)"
_YOLO = rf"data\.yaml|(?:(?P<image>images)|labels)/{_SPLIT}/{_NAME}\.(?(image)(?:jpg|png)|txt)"
_VOC = (
    rf"ImageSets/(?:Main|Segmentation)/(?:{_SPLIT}|trainval)\.txt"
    r"|(?:(?P<image>JPEGImages)|(?P<label>Annotations)|Segmentation(?:Class|Object))"
    rf"/{_NAME}\.(?(image)jpg|(?(label)xml|png))"
)
_FILES = {"coco": _COCO, "coco-polygons": _COCO, "yolo": _YOLO, "yolo-seg": _YOLO, "voc": _VOC}


def _files(job: Mapping[str, Any]) -> str:
    label_map = job.get("format") == "voc" and "objects" in job
    return _FILES.get(job.get("format", ""), "") + r"|labelmap\.txt" * label_map


# The marker is hidden, so that tools which look for the one JSON file find the annotations.
EXPORT = OutputFormat(".flamesynth.json", "flamesynth-export", 1, _files)


def exported_objects(pictures: Path) -> ClassList | None:
    """The classes of the export that has this folder of pictures, if it kept others' labels."""
    root = _export_of(pictures)
    objects = EXPORT.read(root)["job"].get("objects") if root else None
    return ClassList.parse(objects) if objects else None


def picture_notes(examples: Mapping[str, Example]) -> dict[str, Any]:
    """The part of an export's record that `as_exported` gives back to each picture, by stem."""
    return {
        "pictures": {stem: {"split": e.split, "sources": e.sources} for stem, e in examples.items()}
    }


def require_unmoved(out: Path, splits: Mapping[str, str | None], overwrite: bool) -> None:
    """Refuse to write a picture again that the user has moved: it would be in two splits."""
    written = EXPORT.written(out)
    for split in SPLITS if written else ():
        for path in sorted((out / "images" / split).glob("*")):
            digests = written.get(path.relative_to(out).as_posix())
            ours = digests and (overwrite or digests != {UNKNOWN})
            if not ours and (meant := splits.get(path.stem, split)) != split:
                raise InputError(
                    f"{path} would also be written to the {meant} split; "
                    f"move it back there, or choose another {named('out')}."
                )


def as_exported(
    folder: Path, examples: dict[str, Example]
) -> tuple[dict[str, Example], RealFire, bool]:
    """The examples with the sources that `export` noted, their provenance, and whether synthetic.

    An export is known by where its pictures lie, whichever file in `folder` has listed them.
    """
    export_of, record_of = cache(_export_of), cache(_whole_record)
    found, ancestry, synthetic = {}, set[RealFire](), False
    for name, example in examples.items():
        root = export_of(example.image.parent)
        record, pictures = record_of(root) if root else ({}, {})
        real_fire, noted = record.get("real_fire", "unknown"), pictures.get(example.image.stem)
        ancestry.add(real_fire if noted is not None or real_fire == "real" else "unknown")
        synthetic |= bool(record.get("synthetic"))
        # A data.yaml that gives one folder as both `train` and `val` does not tell the split.
        split, sources = noted or (None, ())
        found[name] = replace(example, split=example.split or split, sources=sources)
    return found, inherited(ancestry), synthetic


def _export_of(pictures: Path) -> Path | None:
    """The export that has this folder as its images/, images/train/ or the like."""
    above = (*pictures.parents[:2], *pictures.resolve().parents[:2])
    return next(filter(EXPORT.marks, above), None)


def _whole_record(root: Path) -> tuple[dict[str, Any], dict[str, tuple[Any, tuple[str, ...]]]]:
    """The record of an export that has all its files, and each picture's split and sources."""
    record = EXPORT.read(root)
    try:
        pictures: dict[str, Any] = dict.fromkeys(record["names"], (None, ()))
        for stem, noted in record.get("pictures", {}).items():
            if noted["split"] not in SPLITS or not all(type(s) is str for s in noted["sources"]):
                raise ValueError
            pictures[stem] = noted["split"], tuple(noted["sources"])
        format = str(record["job"]["format"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{root / EXPORT.marker} is damaged; export the dataset again.") from None
    if lost := _lost(root, format, pictures, {split for split, _ in pictures.values() if split}):
        raise InputError(
            f"{root} has lost {lost}; copy or export it again, or delete its hidden "
            f"{EXPORT.marker} to use what is left."
        )
    return record, pictures


def _lost(root: Path, format: str, stems: Collection[str], splits: set[str]) -> str | None:
    """What is missing. A picture that was moved to another split is not."""
    parts = {"images": "images"}
    if format == "voc":
        parts = {"JPEGImages": "images", "Annotations": "label files"}
    elif format.startswith("yolo"):
        parts["labels"] = "label files"
    for part, what in parts.items():
        files = visible_files(root / part) if (root / part).is_dir() else []
        if lost := set(stems) - {path.stem for path in files}:
            return f"{len(lost)} of its {len(stems)} {what}, such as {min(lost)}"
    lists = [f"annotations/instances_{split}.json" for split in sorted(splits)]
    return next((n for n in lists if format.startswith("coco") and not (root / n).is_file()), None)
