"""Pascal VOC's masks: SegmentationClass, SegmentationObject, and the files that name classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...resizing import size_of
from ...storage.files import read_text
from ...storage.images import opened
from ..annotation import Annotation, Instance
from ..exported import EXPORT
from .fields import numbers, understood
from .listing import Listing

CLASSES, OBJECTS = "segmentationclass", "segmentationobject"

_BACKGROUND = ("background", "_background_", "__background__")
_PACKED = np.array([1 << 16, 1 << 8, 1])  # a colour as one number
_VOID_COLOUR = 0xE0E0C0
_VOID = 255  # the index of an object's uncertain border


@dataclass(frozen=True)
class Palette:
    """What the values in class masks mean."""

    names: Mapping[int, str]  # by index
    colours: Mapping[int, int] = field(default_factory=dict)  # indices, by packed colour
    lone: bool = False  # whether there is one class, whatever its value

    def masks(
        self, classes: Path | None, objects: Path | None, flames: Collection[str]
    ) -> "VocMasks | None":
        """An image's masks, if it can be told which of their pixels are flame."""
        if classes and (self.names or self.lone):
            indices = tuple(index for index, name in self.names.items() if name in flames)
            return VocMasks(classes, objects, self, indices)
        return VocMasks(None, objects, self, None) if objects else None


@dataclass(frozen=True)
class VocMasks:
    classes: Path | None
    objects: Path | None
    palette: Palette
    flames: tuple[int, ...] | None  # flame's indices in `classes`

    def __str__(self) -> str:
        return str(self.paths[0])

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.classes, self.objects) if path]

    def read(self, boxes: Mapping[int, Instance]) -> tuple[Annotation, bool]:
        """The fires, and whether the class mask has been edited since the objects were drawn.

        An object's value is its place in the XML file, as are the keys of `boxes`.
        """
        if self.classes:
            indices = self._indices(self.classes)
            mask = indices != 0 if self.palette.lone else np.isin(indices, self.flames or ())
        if not self.objects:
            return Annotation.of_mask(mask), False
        places, coloured = _values(self.objects, by_colour=False)
        places = np.where(places == (_VOID_COLOUR if coloured else _VOID), 0, places)
        if not self.classes:
            mask = np.isin(places, list(boxes))
        elif not np.array_equal(places > 0, indices > 0):
            return Annotation.of_mask(mask), True
        fires = [
            replace(Instance.of(mask & (places == n)), ignored=n in boxes and boxes[n].ignored)
            for n in np.unique(places[mask]).tolist()
        ]
        return Annotation(size_of(mask), fires, mask), False

    def _indices(self, path: Path) -> np.ndarray:
        """(H, W) class indices, with 0 for the background and for void."""
        values, coloured = _values(path, by_colour=bool(self.palette.colours))
        void = _VOID_COLOUR if coloured else _VOID
        held = set(np.unique(values).tolist()) - {0}
        if self.palette.lone:
            drawn = held - {void} or held  # on its own, 255 is a plain mask's "yes"
            if len(drawn) < 2:
                return np.isin(values, list(drawn)).view(np.uint8)
        table = self.palette.colours if coloured else {n: n for n in self.palette.names}
        if held - table.keys() - {void} or (held == {_VOID} and _VOID not in table):
            raise InputError(
                f"{path} holds a value that is none of its dataset's classes; "
                "paint with their colours, or list it in a labelmap.txt."
            )
        indices = np.zeros(values.shape, np.int32)
        for value in held & table.keys():
            indices[values == value] = table[value] if table[value] in self.palette.names else 0
        return indices


def read_palette(listing: Listing, boxed: Collection[str]) -> Palette:
    """From CVAT's labelmap.txt, LabelMe's class_names.txt, or the names that are `boxed`."""
    for path in listing.ending("labelmap.txt", "class_names.txt"):
        lines = [line.strip() for line in read_text(path).splitlines()]
        rows = [line.split(":") for line in lines if line[:1] not in "#"]
        rows = [row for row in rows if row[0] != "__ignore__"]
        rows.sort(key=lambda row: row[0].casefold() not in _BACKGROUND)
        start = 0 if rows and rows[0][0].casefold() in _BACKGROUND else 1
        with understood(path, "as a list of classes"):
            colours = {
                int(numbers(row[1].split(","), "color_rgb") @ _PACKED): index
                for index, row in enumerate(rows, start)
                if row[1:] and row[1]
            }
        names = {n: row[0] for n, row in enumerate(rows, start)}
        return Palette({n: s for n, s in names.items() if s.casefold() not in _BACKGROUND}, colours)
    if EXPORT.marks(listing.root) and "smoke" in boxed:
        return Palette({1: "fire", 2: "smoke"})
    return Palette({}, lone=len({name.casefold() for name in boxed}) < 2)


def _values(path: Path, by_colour: bool) -> tuple[np.ndarray, bool]:
    """(H, W) indices or packed colours, and whether they are colours."""
    with opened(path) as image:
        if len(image.getbands()) == 1 and not (by_colour and image.mode == "P"):
            return np.asarray(image).astype(np.int32), False
        return np.asarray(image.convert("RGB")) @ _PACKED, True
