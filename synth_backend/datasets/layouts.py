"""The files of each format that datasets are exported to."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar
from xml.etree import ElementTree

import numpy as np
import yaml
from PIL import Image

from .annotation import Instance, Size
from .files import write_bytes
from .outlines import coco_entry, polygon
from .splits import SPLITS, TEST, TRAIN, VALIDATION

Objects = Sequence[tuple[int, Instance]]  # each with its class, counted from 0


@dataclass(frozen=True)
class Item:
    stem: str
    suffix: str
    split: str
    size: Size


@dataclass(frozen=True)
class Layout:
    out: Path
    classes: Sequence[str]
    only_jpeg: ClassVar[bool] = False
    needs_outlines: ClassVar[bool] = False

    def image_path(self, item: Item) -> Path:
        raise NotImplementedError

    def write(self, item: Item, objects: Objects) -> Any:
        """Write one image's labels, or return them for `finish`."""
        raise NotImplementedError

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        """Write the files that list the images. They come last, so they vouch for the rest."""
        raise NotImplementedError


class Coco(Layout):
    def image_path(self, item: Item) -> Path:
        return self.out / "images" / f"{item.stem}{item.suffix}"

    def write(self, item: Item, objects: Objects) -> Any:
        return [coco_entry(shape, item.size, 0, 0, kind + 1) for kind, shape in objects]

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        # Detectors report an image with a numeric stem under that number.
        stems = [item.stem for item, _ in written]
        numbers = [
            int(stem) for stem in stems if stem.isascii() and stem.isdigit() and len(stem) < 10
        ]
        ids = numbers if len(set(numbers)) == len(stems) else range(1, len(stems) + 1)
        categories = [{"id": n, "name": name} for n, name in enumerate(self.classes, start=1)]
        counter = count(1)
        for split in SPLITS:
            images, annotations = [], []
            for number, (item, entries) in zip(ids, written, strict=True):
                if item.split == split:
                    name, (width, height) = self.image_path(item).name, item.size
                    images.append(
                        {"id": number, "file_name": name, "width": width, "height": height}
                    )
                    annotations += [{**e, "id": next(counter), "image_id": number} for e in entries]
            if images:
                about = {
                    "info": {"description": "flamesynth"},
                    "licenses": [],
                    "categories": categories,
                }
                text = json.dumps({**about, "images": images, "annotations": annotations})
                write_bytes(self.out / "annotations" / f"instances_{split}.json", text.encode())


class Yolo(Layout):
    def image_path(self, item: Item) -> Path:
        return self.out / "images" / item.split / f"{item.stem}{item.suffix}"

    def points(self, shape: Instance) -> np.ndarray:
        """(N, 2) in pixels."""
        x, y, width, height = shape.box
        return np.array([(x + width / 2, y + height / 2), (width, height)])

    def write(self, item: Item, objects: Objects) -> None:
        rows = (
            (kind, (self.points(shape) / item.size).ravel().tolist()) for kind, shape in objects
        )
        text = "".join(f"{kind} {' '.join(f'{v:.6f}' for v in values)}\n" for kind, values in rows)
        write_bytes(self.out / "labels" / item.split / f"{item.stem}.txt", text.encode())

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        present = {item.split for item, _ in written}
        # No `path`, so that the folder can move. A missing split is never filled from another.
        splits = {name: f"images/{name}" if name in present else None for name in SPLITS}
        if TEST not in present:
            del splits[TEST]
        names = {"nc": len(self.classes), "names": dict(enumerate(self.classes))}
        write_bytes(
            self.out / "data.yaml", yaml.safe_dump(splits | names, sort_keys=False).encode()
        )


class YoloPolygons(Yolo):
    needs_outlines = True

    def points(self, shape: Instance) -> np.ndarray:
        return polygon(shape)


class Voc(Layout):
    only_jpeg = needs_outlines = True

    def image_path(self, item: Item) -> Path:
        return self.out / "JPEGImages" / f"{item.stem}.jpg"

    def write(self, item: Item, objects: Objects) -> None:
        width, height = item.size
        root = _element("annotation", filename=f"{item.stem}.jpg", segmented=1)
        root.append(_element("size", width=width, height=height, depth=3))
        classes, numbers = np.zeros((2, height, width), np.uint8)
        for number, (kind, shape) in enumerate(objects, start=1):
            x, y, wide, high = shape.box
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": 0}
            root.append(entry := _element("object", name=self.classes[kind], **flags))
            # VOC counts pixels from 1, and includes the last.
            entry.append(_element("bndbox", xmin=x + 1, ymin=y + 1, xmax=x + wide, ymax=y + high))
            shape.paint(classes, kind + 1)
            shape.paint(numbers, min(number, 254))  # 255 means "ignore"
        ElementTree.indent(root)
        write_bytes(self.out / "Annotations" / f"{item.stem}.xml", ElementTree.tostring(root))
        for folder, indices in (("SegmentationClass", classes), ("SegmentationObject", numbers)):
            image, file = Image.fromarray(indices), io.BytesIO()
            image.putpalette(_VOC_COLOURS)
            image.save(file, "PNG", compress_level=1)
            write_bytes(self.out / folder / f"{item.stem}.png", file.getvalue())

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        lists = {split: {split} for split in SPLITS} | {"trainval": {TRAIN, VALIDATION}}
        for name, splits in lists.items():
            text = "".join(f"{item.stem}\n" for item, _ in written if item.split in splits)
            for task in ("Main", "Segmentation") if text else ():
                write_bytes(self.out / "ImageSets" / task / f"{name}.txt", os.fsencode(text))


def _element(tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    for name, value in children.items():
        ElementTree.SubElement(element, name).text = str(value)
    return element


# An index's bits go in turn to red, green and blue, from their highest bit down.
_VOC_COLOURS = [
    sum((index >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
    for index in range(256)
    for channel in range(3)
]
LAYOUTS: dict[str, type[Layout]] = {
    "coco": Coco,
    "yolo": Yolo,
    "yolo-seg": YoloPolygons,
    "voc": Voc,
}
