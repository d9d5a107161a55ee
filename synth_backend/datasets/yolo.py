"""Reading YOLO text files: boxes or polygons, as labels or as a detector's results."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..errors import InputError
from .annotation import Annotation, Instance, Size
from .example import Example, fire_classes, named_split
from .files import file_hash, read_text, visible_files
from .images import IMAGE_SUFFIXES
from .outlines import rasterised
from .splits import SPLITS, TRAIN

log = logging.getLogger(__name__)

CLASS_LIST = "classes.txt"
_SLACK = 0.1  # tools let a shape stray a little past the edge


@dataclass(frozen=True)
class YoloLabel:
    path: Path
    classes: frozenset[int]  # that are flame
    names: Mapping[int, str]  # of all classes

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        fires = []
        for kind, points, score in _rows(self.path):
            if kind in self.classes:
                pixels = points * size
                if len(points) == 2:  # a centre and a size
                    (x, y), (width, height) = (pixels[0] - pixels[1] / 2), pixels[1]
                    fires.append(Instance((x, y, width, height), None, score))
                else:
                    fires.append(rasterised([pixels], size, score))
        return Annotation(size, fires)

    def digest(self) -> str:
        return file_hash(self.path) + repr(sorted(self.classes))


def is_yolo(folder: Path) -> bool:
    return any(path.is_dir() for pattern in ("labels", "*/labels") for path in folder.glob(pattern))


def read_yolo(source: Path, fire_class: Collection[str]) -> list[Example]:
    """The examples below a folder, or beside its data.yaml.

    As in the format, an image with no text file holds no object.
    """
    root = source if source.is_dir() else source.parent
    files = {path.relative_to(root) for path in visible_files(root)}
    texts = {p.with_suffix(""): p for p in files if "labels" in p.parts[:-1] and is_label(p)}
    classes = flame_classes(root, (root / path for path in texts.values()), fire_class)
    examples, used, listed = [], set(), _listed_splits(root)
    for image in sorted(files):
        if "images" in image.parts[:-1] and image.suffix.lower() in IMAGE_SUFFIXES:
            at = max(n for n, part in enumerate(image.parts[:-1]) if part == "images")
            twin = Path(*image.parts[:at], "labels", *image.parts[at + 1 :]).with_suffix("")
            used.add(twin)
            label = YoloLabel(root / texts[twin], *classes) if twin in texts else None
            splits = [
                split for split in SPLITS if not listed[split].isdisjoint((image, *image.parents))
            ]
            if len(splits) > 1 and TRAIN in splits:  # no real split, so one is made later
                split = None
            else:
                split = splits[0] if splits else named_split(*image.parent.parts[: at + 2])
            examples.append(Example(root / image, label, split))
    if not used & texts.keys():
        raise InputError(f"{root} has no text file in labels/ that is named as one of its images.")
    if strays := texts.keys() - used:
        raise InputError(f"{root / texts[min(strays)]} has no image of its name in images/.")
    if bare := sum(example.label is None for example in examples):
        log.warning("%d images in %s have no text file, and count as fire-free.", bare, root)
    return examples


def is_label(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name != CLASS_LIST


def flame_classes(
    root: Path,
    texts: Iterable[Path],
    fire_class: Collection[str],
    known: Mapping[int, str] | None = None,
) -> tuple[frozenset[int], dict[int, str]]:
    """The numbers of flame's classes, and all names: `root`'s, or the `known` ones if they fit."""
    used = {kind: path for path in texts for kind, _, _ in _rows(path)}
    fitting = dict(known) if known and used.keys() <= known.keys() else {}
    names = _class_names(root) or fitting or dict.fromkeys(sorted(used), "")
    for kind in used.keys() - names.keys():
        raise InputError(f"{used[kind]} has class {kind}, which {root} does not name.")
    return frozenset(fire_classes(names, fire_class, root)), names


def _description(root: Path) -> dict[str, Any]:
    """What data.yaml says, with its `names` as a table."""
    for path in sorted([*root.glob("[!.]*.yaml"), *root.glob("[!.]*.yml")]):
        try:
            stored = yaml.safe_load(read_text(path)) or {}
            if names := stored.get("names"):
                listed = [names] if isinstance(names, str) else names
                pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
                return {**stored, "names": {int(number): str(name) for number, name in pairs}}
        except (yaml.YAMLError, AttributeError, TypeError, ValueError):
            raise InputError(f"{path} is not valid YAML with a list of `names`.") from None
    return {}


def _listed_splits(root: Path) -> dict[str, set[Path]]:
    """The folders and images, relative to `root`, that data.yaml puts in each split."""

    def located(text: str) -> list[Path]:
        """Such paths are often another machine's, so the longest end that is here counts."""
        parts = [part for part in text.strip().replace("\\", "/").split("/") if part.strip(".")]
        ends = (Path(*parts[n:]) for n in range(len(parts)))
        return [end for end in ends if (root / end).exists()][:1]

    found, description = {split: set[Path]() for split in SPLITS}, _description(root)
    for split in SPLITS:
        given = description.get(split) or []
        entries = given if isinstance(given, list) else [given]
        for place in (place for entry in entries for place in located(str(entry))):
            lines = read_text(root / place).splitlines() if place.suffix == ".txt" else []
            found[split].update([place], *map(located, lines))
    return found


def _class_names(root: Path) -> dict[int, str]:
    if names := _description(root).get("names"):
        return dict(names)
    for path in (root / CLASS_LIST, root / "labels" / CLASS_LIST):
        if path.is_file():
            return dict(enumerate(read_text(path).strip().splitlines()))
    return {}


def _rows(path: Path) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each line's class, its (N, 2) fractions, and the confidence that may follow them."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            kind, values = math.nan, []
        score = values.pop() if len(values) % 2 else 1.0
        if len(values) < 4 or not kind.is_integer():
            raise InputError(
                f"line {number} of {path} is not a class number and a box or polygon, "
                "with spaces between the numbers and a point before decimals."
            )
        if not all(-_SLACK <= value <= 1 + _SLACK for value in (*values, score)):
            raise InputError(f"line {number} of {path} has values outside 0 to 1; give fractions.")
        yield int(kind), np.reshape(values, (-1, 2)), score
