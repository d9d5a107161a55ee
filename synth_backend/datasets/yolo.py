"""Reading YOLO text files: boxes or polygons, as labels or as a detector's results."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..storage.files import read_text
from ..storage.hashes import file_hash
from .annotation import Annotation, Instance, Size
from .classes import fire_classes
from .darknet import CLASS_LIST, listed_names
from .description import Description
from .fields import detector_output
from .listing import Listing
from .outlines import rasterised
from .ultralytics import yaml_names

_SLACK = 0.1  # tools let a shape stray a little past the edge
_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d[\d.]*([\s,;]+-?\.?\d[\d.e-]*){4}", re.IGNORECASE)


class _Row(NamedTuple):
    kind: int
    points: np.ndarray  # (N, 2) fractions: a centre and a size, or corners
    score: float | None


@dataclass(frozen=True)
class YoloLabel:
    path: Path
    classes: frozenset[int]  # that are flame
    names: Mapping[int, str]  # of all classes
    predicted: bool = True
    keypoints: int = 0  # how many numbers follow a box in a pose dataset

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        fires = []
        for kind, points, confidence in _rows(self.path, self.predicted, self.keypoints):
            if kind in self.classes:
                pixels, score = points * size, 1.0 if confidence is None else confidence
                if len(points) == 2:
                    (x, y), (width, height) = (pixels[0] - pixels[1] / 2), pixels[1]
                    fires.append(Instance((x, y, width, height), None, score))
                else:
                    fires.append(rasterised([pixels], size, score))
        return Annotation(size, [fire for fire in fires if fire.box[2] > 0 and fire.box[3] > 0])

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


def true_labels(
    texts: Collection[Path], described: Description, fire_class: Collection[str]
) -> dict[Path, YoloLabel]:
    """The label in each of a dataset's text files."""
    every = [(path, row) for path in texts for row in _rows(path, False, described.keypoints)]
    for path, row in every:
        if row.score is not None:
            raise detector_output(path, "a confidence after a box or polygon")
    if every and all(len(p) == 3 and p[2, 0] < p[2, 1] == 1 for _, (_, p, _) in every):
        raise detector_output(every[0][0], "a confidence and a track id after each box")
    names = _covering(described.names, {row.kind: path for path, row in every}, described.source)
    flames = frozenset(fire_classes(names, fire_class, described.source))
    return {path: YoloLabel(path, flames, names, False, described.keypoints) for path in texts}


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
