"""What every format's writer does."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ..annotation import Instance, Size
from ..class_list import ClassList
from ..splits import VALIDATION

Objects = Sequence[tuple[int, Instance]]  # each with its class, counted from 0


@dataclass(frozen=True)
class Item:
    stem: str
    suffix: str
    split: str
    size: Size


@dataclass(frozen=True)
class Exporter:
    out: Path
    classes: ClassList
    only_jpeg: ClassVar[bool] = False
    needs_outlines: ClassVar[bool] = False  # of flame
    boxes_become: ClassVar[str] = ""  # what it makes of any other class's box, if not just a box
    most_classes: ClassVar[float] = math.inf

    @staticmethod
    def caveat(splits: Collection[str]) -> str | None:
        """What the user must know of an export that has only these splits."""
        if VALIDATION in splits:
            return None
        return "There is no validation split: the dataset has none, or too few different sources."

    @staticmethod
    def settings(splits: Collection[str]) -> dict[str, Any]:
        """What else tells such an export from another, for the record of its job."""
        return {}

    def image_path(self, item: Item) -> Path:
        raise NotImplementedError

    def write(self, item: Item, objects: Objects) -> Any:
        """Write one image's labels, or return them for `finish`."""
        raise NotImplementedError

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        """Write the files that list the images. They come last, so they vouch for the rest."""
        raise NotImplementedError
