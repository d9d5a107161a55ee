"""The files of each format that datasets are exported to."""

import io
import json
import os
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar
from xml.etree import ElementTree

import numpy as np
import yaml
from PIL import Image

from ..storage.files import write_bytes
from .annotation import Instance, Size
from .outlines import coco_entry, coco_polygon_entry, polygon
from .splits import SPLITS, TRAIN, VALIDATION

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


class CocoPolygons(Coco):
    needs_outlines = True

    def write(self, item: Item, objects: Objects) -> Any:
        return [coco_polygon_entry(shape, kind + 1) for kind, shape in objects]


class Yolo(Layout):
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
        names = {"nc": len(self.classes), "names": dict(enumerate(self.classes))}
        text = comment + yaml.safe_dump(_yolo_folders(present) | names, sort_keys=False)
        write_bytes(self.out / "data.yaml", text.encode())


def _yolo_folders(splits: Collection[str]) -> dict[str, str]:
    """Ultralytics needs `train` and `val`. A test split stands in only when there is no other."""
    first = next(split for split in SPLITS if split in splits)
    named = {TRAIN: first, VALIDATION: first} | {each: each for each in SPLITS if each in splits}
    return {key: f"images/{split}" for key, split in named.items()}


class YoloPolygons(Yolo):
    needs_outlines = True

    def points(self, shape: Instance, size: Size) -> np.ndarray:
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
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": int(shape.ignored)}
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
    "coco-polygons": CocoPolygons,
    "yolo": Yolo,
    "yolo-seg": YoloPolygons,
    "voc": Voc,
}
