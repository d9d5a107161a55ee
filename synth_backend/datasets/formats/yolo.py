"""YOLO text files: boxes or polygons, as labels or as a detector's results."""

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ...errors import InputError
from ...storage.files import read_text, write_bytes
from ...storage.hashes import file_hash
from ..annotation import FIRE, Annotation, Instance, Size
from ..class_list import ClassList
from ..classes import class_names, fire_classes
from ..example import Example
from ..splits import SPLITS, TRAIN, VALIDATION
from .darknet import CLASS_LIST, listed_names
from .exporter import Exporter, Item, Objects
from .fields import detector_output
from .listing import Listing
from .outlines import polygon, rasterised
from .ultralytics import yaml_names
from .yolo_description import Description

_SLACK = 0.1  # tools let a shape stray a little past the edge
_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d[\d.]*([\s,;]+-?\.?\d[\d.e-]*){4}", re.IGNORECASE)


class _Row(NamedTuple):
    kind: int
    points: np.ndarray  # (N, 2) fractions: a centre and a size, or corners
    score: float | None


@dataclass(frozen=True)
class YoloLabel:
    path: Path
    classes: frozenset[int]  # those that it reads
    names: Mapping[int, str]  # of all classes
    predicted: bool = True
    keypoints: int = 0  # how many numbers follow a box in a pose dataset
    class_names: Mapping[int, str] = field(default_factory=dict)  # none if it reads flame

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        found = []
        for kind, points, confidence in _rows(self.path, self.predicted, self.keypoints):
            if kind in self.classes:
                pixels, score = points * size, 1.0 if confidence is None else confidence
                if len(points) == 2:
                    (x, y), (width, height) = (pixels[0] - pixels[1] / 2), pixels[1]
                    shape = Instance((x, y, width, height), None, score)
                else:
                    shape = rasterised([pixels], size, score)
                found.append(replace(shape, class_name=self.class_names.get(kind, FIRE)))
        return Annotation(size, [each for each in found if min(each.box[2:]) > 0])

    def digest(self) -> str:
        return file_hash(self.path) + repr(sorted(self.classes))


def is_label(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name.lower() != CLASS_LIST


def has_rows(path: Path) -> bool:
    """Whether the file starts as labels do."""
    with path.open("rb") as file:
        return bool(_ROW.match(file.read(256)))


def result_names(root: Path, texts: Iterable[Path]) -> dict[int, str]:
    """The classes of a detector's results: those that `root` names, or else those in use."""
    used = {row.kind: path for path in texts for row in _rows(path, True)}
    listing = Listing(root)
    return _covering(yaml_names(listing) or listed_names(listing), used, root)


def _covering(names: Mapping[int, str], used: Mapping[int, Path], source: Path) -> dict[int, str]:
    """A name for each class in use. If `source` gives none at all, they are empty."""
    for kind in used.keys() - names.keys() if names else ():
        raise InputError(f"{used[kind]} has class {kind}, which {source} does not name.")
    return dict(names) or dict.fromkeys(sorted(used), "")


def yolo_examples(
    texts: Mapping[Path, Path | None], described: Description, fire_class: Collection[str]
) -> list[Example]:
    """From each image's text file, if it has one."""
    paths = filter(None, texts.values())
    every = [(path, row) for path in paths for row in _rows(path, False, described.keypoints)]
    for path, row in every:
        if row.score is not None:
            raise detector_output(path, "a confidence after a box or polygon")
    if every and all(len(p) == 3 and p[2, 0] < p[2, 1] == 1 for _, (_, p, _) in every):
        raise detector_output(every[0][0], "a confidence and a track id after each box")
    names = _covering(described.names, {row.kind: path for path, row in every}, described.source)
    flames = frozenset(fire_classes(names, fire_class, described.source))
    called, rest = class_names(names, flames), frozenset(names) - flames
    # Numbers that are skipped keep their places, unless nothing names the classes.
    places = range(max(called) + 1) if described.names else called
    classes = ClassList.of(called.get(n, str(n)) for n in places)
    with_others = {path for path, row in every if row.kind in rest}

    def example(image: Path, text: Path | None) -> Example:
        label = YoloLabel(text, flames, names, False, described.keypoints) if text else None
        other = label and text in with_others and replace(label, classes=rest, class_names=called)
        split = described.members[image]
        return Example(image, label, split, classes=classes, others=(other,) if other else ())

    return [example(*pair) for pair in texts.items()]


def _rows(path: Path, predicted: bool, keypoints: int = 0) -> list[_Row]:
    rows, seen = [], set()
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        words = tuple(line.split())
        if words and (predicted or words not in seen):  # Ultralytics drops a label's repeats
            seen.add(words)
            words = words[:5] if len(words) == 5 + keypoints else words
            rows.append(_row(words, predicted, f"line {number} of {path}"))
    return rows


def _row(words: tuple[str, ...], predicted: bool, where: str) -> _Row:
    """A class and a shape. A confidence may follow them, and then a track id."""
    try:
        kind, *values = map(float, words[:-1] if _is_tracked(words, predicted) else words)
    except ValueError:
        kind, values = math.nan, []
    score = values.pop() if len(values) % 2 else None
    if len(values) < 4 or not kind.is_integer() or kind < 0:
        raise InputError(
            f"{where} is not a class number and a box or polygon, "
            "with spaces between the numbers and a point before decimals."
        )
    if not all(-_SLACK <= value <= 1 + _SLACK for value in values):
        raise InputError(f"{where} has coordinates outside 0 to 1; give fractions.")
    if score is not None and not 0 <= score <= 1:
        raise InputError(f"{where} ends in {score:g}, which is no confidence and no track id.")
    if len(values) == 4 and min(values[2:]) < 0:
        raise InputError(f"{where} has a negative width or height.")
    return _Row(int(kind), np.reshape(values, (-1, 2)), score)


def _is_tracked(words: tuple[str, ...], predicted: bool) -> bool:
    """Whether the last word is a track id. A 0 or a 1 there could also be a coordinate."""
    _, *values = words
    if len(values) < 5 or not values[-1].isdecimal():
        return False
    if int(values[-1]) > 1:
        return True
    if len(values) % 2:  # in a detector's results it is then a confidence
        return not predicted
    return predicted and values[-1] == "1" and (len(values) == 6 or values.count("1") == 1)


class YoloExporter(Exporter):
    @staticmethod
    def caveat(splits: Collection[str]) -> str | None:
        folders = _yolo_folders(splits)
        if folders[TRAIN] != folders[VALIDATION]:
            return None
        return (
            f"There is no {'validation' if VALIDATION not in splits else 'training'} split, and "
            f"Ultralytics needs one, so `train` and `val` in data.yaml are both {folders[TRAIN]}. "
            "Its scores will be those of pictures that it trained on; for true ones, point `val` "
            "at other pictures."
        )

    @staticmethod
    def settings(splits: Collection[str]) -> dict[str, Any]:
        """An export from before splits stood in for each other is another job."""
        return {} if {TRAIN, VALIDATION} <= {*splits} else {"data.yaml": _yolo_folders(splits)}

    def image_path(self, item: Item) -> Path:
        return self.out / "images" / item.split / f"{item.stem}{item.suffix}"

    def points(self, shape: Instance, size: Size) -> np.ndarray:
        """(N, 2) in pixels. Ultralytics drops a whole picture for a box that strays far out."""
        x, y, width, height = shape.box
        near, far = np.clip([(x, y), (x + width, y + height)], 0, size)
        return np.array([(near + far) / 2, far - near])

    def write(self, item: Item, objects: Objects) -> None:
        size = item.size
        rows = (
            (kind, (self.points(shape, size) / size).ravel().tolist()) for kind, shape in objects
        )
        text = "".join(f"{kind} {' '.join(f'{v:.6f}' for v in values)}\n" for kind, values in rows)
        write_bytes(self.out / "labels" / item.split / f"{item.stem}.txt", text.encode())

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        present = {item.split for item, _ in written}
        comment = "".join(f"# {line}\n" for line in textwrap.wrap(self.caveat(present) or ""))
        # No `path`, so that the folder can move.
        names = {"nc": len(self.classes.names), "names": dict(enumerate(self.classes.names))}
        text = comment + yaml.safe_dump(_yolo_folders(present) | names, sort_keys=False)
        write_bytes(self.out / "data.yaml", text.encode())


def _yolo_folders(splits: Collection[str]) -> dict[str, str]:
    """Ultralytics needs `train` and `val`. A test split stands in only when there is no other."""
    first = next(split for split in SPLITS if split in splits)
    named = {TRAIN: first, VALIDATION: first} | {each: each for each in SPLITS if each in splits}
    return {key: f"images/{split}" for key, split in named.items()}


class YoloPolygonExporter(YoloExporter):
    needs_outlines = True
    boxes_become = "rectangles"  # Ultralytics would drop every polygon for one row that is a box

    def points(self, shape: Instance, size: Size) -> np.ndarray:
        return np.clip(polygon(shape), 0, size)
