"""Pascal VOC's masks: SegmentationClass, SegmentationObject, and the files that name classes."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ...errors import InputError
from ...resizing import size_of
from ...storage.files import read_text
from ...storage.hashes import content_hash, file_hash
from ...storage.images import opened
from ..annotation import Annotation, Instance, Size, instances_in
from ..exported import EXPORT
from .fields import numbers, understood
from .listing import Listing

CLASSES, OBJECTS = "segmentationclass", "segmentationobject"
LABEL_MAP = "labelmap.txt"

_BACKGROUND = ("background", "_background_", "__background__")
_PACKED = np.array([1 << 16, 1 << 8, 1])  # a colour as one number
_VOID_COLOUR = 0xE0E0C0
VOID = 255  # the index of an object's uncertain border
# An index's bits go in turn to red, green and blue, from their highest bit down.
_COLOURS = [
    sum((index >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
    for index in range(256)
    for channel in range(3)
]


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
            indices = self.indices(self.classes)
            unnamed = self.palette.lone and not self.palette.names
            mask = indices != 0 if unnamed else np.isin(indices, self.flames or ())
        if not self.objects:
            return Annotation.of_mask(mask), False
        places, coloured = _values(self.objects, by_colour=False)
        places = np.where(places == (_VOID_COLOUR if coloured else VOID), 0, places)
        if not self.classes:
            mask = np.isin(places, list(boxes))
        elif not np.array_equal(places > 0, indices > 0):
            return Annotation.of_mask(mask), True
        fires = [
            replace(Instance.of(mask & (places == n)), ignored=n in boxes and boxes[n].ignored)
            for n in np.unique(places[mask]).tolist()
        ]
        return Annotation(size_of(mask), fires, mask), False

    def indices(self, path: Path) -> np.ndarray:
        """(H, W) class indices, with 0 for the background and for void."""
        values, coloured = _values(path, by_colour=bool(self.palette.colours))
        void = _VOID_COLOUR if coloured else VOID
        held = set(np.unique(values).tolist()) - {0}
        if self.palette.lone:
            drawn = held - {void} or held  # on its own, 255 is a plain mask's "yes"
            if len(drawn) < 2:
                return np.isin(values, list(drawn)).view(np.uint8)
        table = self.palette.colours if coloured else {n: n for n in self.palette.names}
        if held - table.keys() - {void} or (held == {VOID} and VOID not in table):
            raise InputError(
                f"{path} holds a value that is none of its dataset's classes; "
                "paint with their colours, or list it in a labelmap.txt."
            )
        indices = np.zeros(values.shape, np.int32)
        for value in held & table.keys():
            indices[values == value] = table[value] if table[value] in self.palette.names else 0
        return indices


@dataclass(frozen=True)
class VocObjects:
    """An image's objects that are not flame, with their pixels where the masks tell those."""

    path: Path
    boxes: Mapping[int, Instance]  # by their place in the XML, from 1; none if there is no XML
    size: Size | None
    masks: VocMasks | None
    names: Mapping[int, str]  # of their classes, by index in the class mask

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        size, masks = self.size or size, self.masks
        if not masks:
            return Annotation(size, [*self.boxes.values()])
        indices = masks.indices(masks.classes) if masks.classes else None
        places = _values(masks.objects, by_colour=False)[0] if masks.objects else None
        drawn = places if indices is None else indices
        assert drawn is not None
        if not self.boxes:
            parts = (instances_in(drawn == index, name) for index, name in self.names.items())
            return Annotation(size_of(drawn), [each for part in parts for each in part])
        found = []
        for place, stated in self.boxes.items():
            box = stated.at_size(size, size_of(drawn)) or stated
            own = np.zeros(drawn.shape, bool)
            box.paint(own, True)
            if indices is not None:
                own &= np.isin(indices, [n for n in self.names if self.names[n] == box.class_name])
            if places is not None and places.shape == own.shape and places.max() <= VOID:
                own &= places == place
            elif indices is None:
                own[:] = False
            shape = Instance.of(own) if own.any() else box
            found.append(replace(box, box=shape.box, pixels=shape.pixels))
        return Annotation(size_of(drawn), found)

    def digest(self) -> str:
        masks = self.masks and [*map(file_hash, self.masks.paths)]
        return content_hash(repr((self.boxes, self.size, masks, self.names)).encode())


def encode_mask(indices: np.ndarray) -> bytes:
    """The PNG of (H, W) uint8 indices, in VOC's palette."""
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_COLOURS)
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def label_map(names: Sequence[str]) -> str:
    """CVAT's list of the classes' colours, in the order of their indices."""
    colours = (",".join(map(str, colour)) for colour in np.reshape(_COLOURS, (-1, 3)))
    rows = zip((_BACKGROUND[0], *names), colours, strict=False)
    return "# label:color_rgb:parts:actions\n" + "".join(f"{n}:{rgb}::\n" for n, rgb in rows)


def read_palette(listing: Listing, boxed: Collection[str]) -> Palette:
    """From CVAT's labelmap.txt, LabelMe's class_names.txt, or the names that are `boxed`."""
    for path in listing.ending(LABEL_MAP, "class_names.txt"):
        lines = [line.strip() for line in read_text(path).splitlines()]
        rows = [line.rsplit(":", 3) for line in lines if line[:1] not in "#"]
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
