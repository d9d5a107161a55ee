"""Pascal VOC: an XML file of boxes for each image, with ImageSets and masks if any."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...errors import InputError
from ...storage.files import read_text, write_bytes
from ...storage.hashes import content_hash, file_hash
from ...storage.media import IMAGE_SUFFIXES
from ..annotation import FIRE, SMOKE, Annotation, Instance, Size
from ..class_list import ClassList
from ..classes import class_names, fire_names
from ..example import Example, named_split
from ..splits import SPLITS, TRAIN, VALIDATION
from .exporter import Exporter, Item, Objects
from .fields import detector_output, number, stated_size, understood
from .listing import Listing, folded, require_whole, warn_left_out
from .voc_masks import (
    CLASSES,
    LABEL_MAP,
    OBJECTS,
    VOID,
    Palette,
    VocMasks,
    VocObjects,
    encode_mask,
    label_map,
    read_palette,
)
from .yolo_description import one_split

_ROOT = re.compile(rb"<annotation[\s>/]")


@dataclass(frozen=True)
class _Sheet:
    """What one XML file says."""

    path: Path
    filename: str
    size: Size | None
    objects: list[tuple[str, Instance]]


@dataclass(frozen=True)
class VocLabel:
    path: Path
    boxes: Mapping[int, Instance] | None  # the fires by their place in the XML, from 1
    size: Size | None
    masks: VocMasks | None

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        boxed = Annotation(self.size or size, [*(self.boxes or {}).values()])
        if not self.masks:
            return boxed
        found, edited = self.masks.read(self.boxes or {})
        if self.boxes is not None and not edited and not _agree(found, boxed.at_size(found.size)):
            raise InputError(
                f"{self.path} and {self.masks} show different fires; "
                "make them agree, or delete the one that is wrong."
            )
        return found

    def digest(self) -> str:
        masks = self.masks and (self.masks.flames, [*map(file_hash, self.masks.paths)])
        # Stored jobs hold this digest, so it leaves out the fields that no fire of VOC's sets.
        text = repr((self.boxes, self.size, masks))
        return content_hash(text.replace(", class_name='fire', given_box=None", "").encode())


def voc_files(listing: Listing) -> list[Path]:
    """One file that shows the folder to be VOC's, if any does."""
    sheets = (path for path in listing.ending(".xml") if _is_sheet(path))
    masks = (path for path in listing.ending(".png") if CLASSES in listing.folders(path))
    return next(([path] for found in (sheets, masks) for path in found), [])


def read_voc(listing: Listing, fire_class: Collection[str]) -> list[Example]:
    """The images that ImageSets lists, or else all that have an XML file or a mask."""
    root, drawn = listing.root, defaultdict(list)
    for path in listing.images:
        kinds = [name for name in listing.folders(path) if name.startswith("segmentation")]
        drawn[kinds[-1] if kinds and kinds[-1] != "segmentation" else ""].append(path)
    pictures = Listing(root, drawn[""])
    homes = {path.parent for path in listing.ending(".xml") if _is_sheet(path)}
    every = [
        _sheet(path)
        for path in listing.ending(".xml")
        if _is_sheet(path) or (path.parent in homes and pictures.image_of(path, path.stem))
    ]
    sheets, lost = dict[Path, _Sheet](), list[Path]()
    for sheet in every:
        # Renaming leaves the old name in <filename>, so the file's own comes first.
        stems = sheet.path.stem, PureWindowsPath(sheet.filename).stem
        image = pictures.image_of(sheet.path, stems[0]) or pictures.image_of(sheet.path, stems[1])
        if not image:
            lost.append(sheet.path)
        elif (other := sheets.setdefault(image, sheet)) is not sheet:
            raise InputError(f"{other.path} and {sheet.path} both label {image}; move one out.")
    classes, objects = (
        {pictures.image_of(path, path.stem): path for path in drawn[kind]}
        for kind in (CLASSES, OBJECTS)
    )
    labelled = sorted(sheets.keys() | {*filter(None, classes)})
    if splits := _image_sets(listing, pictures, labelled, classes):
        warn_left_out({*labelled} - splits.keys(), "they have labels, but are not in ImageSets")
    else:
        lost += [path for path in drawn[CLASSES] if not pictures.image_of(path, path.stem)]
        gone = [f"the one for {path}" for path in lost]
        require_whole(root, "images", gone, len(labelled) + len(gone), "delete their labels")
        warn_left_out({*pictures.images} - {*labelled}, "they have no XML file")
        splits = {image: named_split(*listing.folders(image)) for image in labelled}

    boxed = {name for sheet in sheets.values() for name, _ in sheet.objects}
    palette = read_palette(listing, boxed) if classes else Palette({})
    names = [*palette.names.values(), *sorted(boxed)] or ["fire"]
    flames = fire_names(names, fire_class, root)
    called = class_names({name: name for name in names}, flames)
    listed, examples = ClassList.of(dict.fromkeys(called.values())), []
    if palette.lone and not flames:
        palette = replace(palette, names={1: names[0]})
    masked = {index: called[name] for index, name in palette.names.items() if name not in flames}
    for image, split in splits.items():
        masks = palette.masks(classes.get(image), objects.get(image), flames)
        rest = {}
        if image in sheets:
            sheet = sheets[image]
            rest = {
                n: replace(box, class_name=called[name])
                for n, (name, box) in enumerate(sheet.objects, 1)
                if name not in flames
            }
            fires = {n: box for n, (name, box) in enumerate(sheet.objects, 1) if name in flames}
            label = VocLabel(sheet.path, fires if boxed else None, sheet.size, masks)
        elif masks and masks.flames is not None:
            label = VocLabel(classes[image], None, None, masks)
        else:
            raise InputError(f"nothing names the classes of {classes[image]}; add a labelmap.txt.")
        things = VocObjects(label.path, rest, label.size, masks, masked)
        others = (things,) if rest or (masks and masked and label.boxes is None) else ()
        examples.append(Example(image, label, split, classes=listed, others=others))
    return examples


def _is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_ROOT.search(file.read(1024)))


def _image_sets(
    listing: Listing, pictures: Listing, labelled: list[Path], masked: Collection[Path | None]
) -> dict[Path, str | None]:
    """The split of each image that a list names."""
    found, known = defaultdict[Path, set[str]](set), set(labelled)
    for path in listing.ending(".txt"):
        folders = listing.folders(path)
        if "imagesets" not in folders or folders[-1] in ("layout", "action"):
            continue
        names = [line.strip() for line in read_text(path).splitlines() if line.strip()]
        if "_" in path.stem and all(re.search(r"\s-?[01]$", name) for name in names):
            continue  # one class's list, which says whether each image holds it
        images = {name: pictures.image_of(path, _stem(name)) for name in names}
        bare = [name for name, image in images.items() if image not in known]
        outlined = folders[-1] == "segmentation"
        for kind, missing in (
            ("images", [name for name, image in images.items() if not image]),
            ("labels", bare),
            ("masks", [name for name, image in images.items() if outlined and image not in masked]),
        ):
            require_whole(path, kind, missing, len(images), "delete their lines from that list")
        for image in filter(None, images.values()):
            found[image].update(filter(None, [named_split(path.stem)]))
    return {image: one_split(found[image]) for image in sorted(found)}


def _stem(name: str) -> str:
    path = PureWindowsPath(name)
    return path.stem if folded(path.suffix) in IMAGE_SUFFIXES else path.name


def _sheet(path: Path) -> _Sheet:
    with understood(path, "Pascal VOC"):
        root = ElementTree.fromstring(path.read_bytes().strip())
        sides = root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip()
        objects = []
        for entry in root.findall("object"):
            if entry.findtext("score") or entry.findtext("confidence"):
                raise detector_output(path, "a confidence on its objects")
            if not (name := entry.findtext("name", "").strip()):
                raise KeyError("name")
            hard = entry.findtext("difficult", "").strip().lower() in ("1", "true")
            objects.append((name, replace(_box(entry), ignored=hard)))
        size = stated_size(*sides, ("width", "height"))
        return _Sheet(path, root.findtext("filename", "").strip(), size, objects)


def _box(entry: ElementTree.Element) -> Instance:
    def read(box: str, *fields: str) -> list[float]:
        if entry.find(box) is None:
            raise KeyError(box)
        return [number(entry.findtext(f"{box}/{field}", ""), field) for field in fields]

    if entry.find("robndbox") is not None:  # roLabelImg's, with its angle in radians
        x, y, width, height, angle = read("robndbox", "cx", "cy", "w", "h", "angle")
        return Instance((x - width / 2, y - height / 2, width, height)).turned(math.degrees(angle))
    left, top, right, bottom = read("bndbox", "xmin", "ymin", "xmax", "ymax")
    if right < left or bottom < top:
        raise ValueError("a `bndbox` has its `xmax` or `ymax` before its `xmin` or `ymin`")
    if 0 < max(right, bottom) < 1:
        raise ValueError("a `bndbox` must be in pixels, not fractions")
    # VOC counts pixels from 1, and includes the last.
    box = Instance.around(np.array([(max(left - 1, 0), max(top - 1, 0)), (right, bottom)]))
    for attribute in entry.findall("attributes/attribute"):  # CVAT's, in degrees
        if attribute.findtext("name") == "rotation":
            box = box.turned(number(attribute.findtext("value"), "rotation"))
    return box


def _agree(masked: Annotation, boxed: Annotation) -> bool:
    """Whether each box has flame in it, and nearly all the flame is in a box."""
    mask = masked.mask
    filled = all(fire.ignored or mask[fire.window].any() for fire in boxed.fires)
    return filled and np.count_nonzero(mask & ~boxed.mask) <= np.count_nonzero(mask) / 4


class VocExporter(Exporter):
    only_jpeg = needs_outlines = True
    boxes_become = "void in the masks, and boxes in Annotations/"
    most_classes = VOID - 1

    def image_path(self, item: Item) -> Path:
        return self.out / "JPEGImages" / f"{item.stem}.jpg"

    def write(self, item: Item, objects: Objects) -> None:
        width, height = item.size
        root = _element("annotation", filename=f"{item.stem}.jpg", segmented=1)
        root.append(_element("size", width=width, height=height, depth=3))
        classes, numbers = np.zeros((2, height, width), np.uint8)
        for kind, shape in objects:
            left, top, right, bottom = _whole_pixels(shape, item.size)
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": int(shape.ignored)}
            root.append(entry := _element("object", name=self.classes.names[kind], **flags))
            # VOC counts pixels from 1, and includes the last.
            entry.append(_element("bndbox", xmin=left + 1, ymin=top + 1, xmax=right, ymax=bottom))
        for place, (kind, shape) in sorted(
            enumerate(objects, start=1), key=lambda o: _depth(o[1][1])
        ):
            boxed = shape.pixels is None  # and so which of its pixels it has is unknown
            shape.paint(classes, VOID if boxed else kind + 1)
            shape.paint(numbers, VOID if boxed else min(place, VOID - 1))
        ElementTree.indent(root)
        write_bytes(self.out / "Annotations" / f"{item.stem}.xml", ElementTree.tostring(root))
        for folder, indices in (("SegmentationClass", classes), ("SegmentationObject", numbers)):
            write_bytes(self.out / folder / f"{item.stem}.png", encode_mask(indices))

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        if self.classes.names not in ((FIRE,), (FIRE, SMOKE)):
            write_bytes(self.out / LABEL_MAP, label_map(self.classes.names).encode())
        lists = {split: {split} for split in SPLITS} | {"trainval": {TRAIN, VALIDATION}}
        for name, splits in lists.items():
            text = "".join(f"{item.stem}\n" for item, _ in written if item.split in splits)
            for task in ("Main", "Segmentation") if text else ():
                write_bytes(self.out / "ImageSets" / task / f"{name}.txt", os.fsencode(text))


def _depth(shape: Instance) -> tuple[bool, bool]:
    """Masks are painted in this order: boxes, then objects, and in front flame and smoke."""
    return shape.pixels is not None, shape.class_name in (FIRE, SMOKE)


def _whole_pixels(shape: Instance, size: Size) -> list[int]:
    """Its left, top, right and bottom edges, at least a pixel apart."""
    x, y, width, height = shape.box
    near = np.rint((x, y)).clip(0, np.subtract(size, 1))
    return [*map(int, (*near, *np.rint((x + width, y + height)).clip(near + 1, size)))]


def _element(tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    for name, value in children.items():
        ElementTree.SubElement(element, name).text = str(value)
    return element
