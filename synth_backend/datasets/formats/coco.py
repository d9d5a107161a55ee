"""COCO JSON: a dataset's annotations, or a detector's results."""

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import InputError
from ...storage.files import read_text, write_bytes
from ...storage.hashes import content_hash
from ..annotation import FIRE, Annotation, Instance, Size
from ..class_list import ClassList
from ..classes import class_names, fire_classes
from ..example import Example, named_split
from ..splits import SPLITS
from .exporter import Exporter, Item, Objects
from .fields import detector_output, number, numbers, stated_size, understood
from .listing import Listing, require_whole
from .outlines import coco_entry, coco_polygon_entry, rasterised

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CocoLabel:
    """Annotations of one image: those of flame, or those of the other classes."""

    source: Path
    image_id: Any
    entries: tuple[Mapping[str, Any], ...]
    size: Size | None = None  # that the coordinates refer to, if the file says
    names: Mapping[str, str] = field(default_factory=dict)  # of the file's categories, by id
    class_names: Mapping[str, str] = field(default_factory=dict)  # by id; none if all are flame

    def __str__(self) -> str:
        return f"image {self.image_id} of {self.source}"

    def read(self, size: Size) -> Annotation:
        size = self.size or size
        with understood(self, "COCO"):
            found = [
                replace(
                    _instance(each, size),
                    ignored=_is_crowd(each),
                    class_name=self.class_names.get(str(each.get("category_id")), FIRE),
                )
                for each in self.entries
            ]
        return Annotation(size, [each for each in found if min(each.box[2:]) > 0])

    @property
    def keypoints(self) -> bool:
        return any(each.get("keypoints") for each in self.entries)

    def digest(self) -> str:
        return content_hash(repr(self.entries).encode())


def coco_files(folder: Path | Listing) -> list[Path]:
    """The JSON files below `folder` that hold COCO annotations."""
    listing = folder if isinstance(folder, Listing) else Listing(folder)
    texts = ((path, path.read_bytes()) for path in listing.ending(".json"))
    return [
        path
        for path, text in texts
        if b'"annotations"' in text and (b'"images"' in text or b'"image_id"' in text)
    ]


def read_coco(source: Path | Listing, fire_class: Collection[str]) -> list[Example]:
    """The examples of one annotation file, or of all in a folder."""
    if isinstance(source, Path):
        above = source.parent.parent if source.parent.name else source.resolve().parent.parent
        return _examples(source, Listing(source.parent), above, fire_class)
    return [
        example
        for path in coco_files(source)
        for example in _examples(path, source, source.root, fire_class)
    ]


def _examples(
    path: Path, listing: Listing, root: Path, fire_class: Collection[str]
) -> list[Example]:
    """The images lie in or beside the file's folder, or in `root`."""
    stored = _parsed(path)
    with understood(path, "COCO"):
        if isinstance(stored, dict) and "shapes" in stored:
            raise InputError(f"{path} is the LabelMe file of one image; give its folder.")
        entries = stored if isinstance(stored, list) else stored["annotations"]
        scores = {number(e["score"], "score") for e in entries if e.get("score") is not None}
        # Some labelling tools give every annotation a score of 1.
        if scores - {1} or (scores and isinstance(stored, list)):
            raise detector_output(path, "a `score` on its annotations")
        if isinstance(stored, list):
            raise ValueError("it is a list, with no `images` and `annotations`")
        names = _names(entries, _categories(stored))
        flames = fire_classes(names, fire_class, path)
        labels, called = _labels(stored, path, names, flames), class_names(names, flames)
        others = _by_image(entries, names.keys() - flames)
    if entries and flames and not any(label.entries for label in labels.values()):
        log.warning(
            "%s has annotations, but none of flame's class; check which class is chosen.", path
        )
    part = path.stem.rpartition("_")[2]  # instances_train2017.json goes with train2017/
    bases = [path.parent, root]
    if listing.folders(path)[-1:] == ["annotations"]:
        bases.insert(1, path.parent.parent)
    below = ((part,), ("images", part), ("images",), ("data",), ("JPEGImages",), ())
    places = (listing.find(base, *parts) for base in bases for parts in below)
    folders = [place for place in places if place and place.is_dir()]
    split = named_split(part, *listing.folders(path))
    images = {name: _image(name, folders, listing) for name in labels}
    missing = [name for name, image in images.items() if not image]
    require_whole(path, "images", missing, len(images), "delete their entries from that file")
    classes = _class_list(called)

    def example(image: Path, label: CocoLabel) -> Example:
        rest = tuple(others.get(str(label.image_id), ()))
        other = (replace(label, entries=rest, class_names=called),) if rest else ()
        return Example(image, label, split, classes=classes, others=other)

    return [example(image, labels[name]) for name, image in images.items() if image]


def _class_list(called: Mapping[str, str]) -> ClassList:
    """In the order of their ids, if those are numbers."""
    if not (called and all(map(str.isdecimal, called))):
        return ClassList.of(called.values())
    ids = sorted(called, key=int)
    return ClassList(tuple(called[key] for key in ids), tuple(map(int, ids)))


def _image(name: str, folders: list[Path], listing: Listing) -> Path | None:
    for parts in (PurePosixPath(name).parts, [PurePosixPath(name).name]):
        for folder in folders:
            if (found := listing.find(folder, *parts)) and found.is_file():
                return found
    return None


def coco_results(path: Path) -> tuple[dict[str, CocoLabel], dict[str, str]]:
    """A detector's results of every class, and the classes' names by id.

    They go by file name, or in a plain list by image id.
    """
    stored = _parsed(path)
    with understood(path, "COCO"):
        if not isinstance(stored, list):
            names = _names(stored["annotations"], _categories(stored))
            return _labels(stored, path, names, names), names
        names = _names(stored, {})
        found = _by_image(stored, names)
        return {key: CocoLabel(path, key, tuple(entries)) for key, entries in found.items()}, names


def _parsed(path: Path) -> Any:
    with understood(path, "COCO"):
        return json.loads(read_text(path))


def _labels(
    stored: Mapping[str, Any], path: Path, names: Mapping[str, str], kept: Collection[str]
) -> dict[str, CocoLabel]:
    found, labels = _by_image(stored["annotations"], kept), {}
    if len({str(image["id"]) for image in stored["images"]}) < len(stored["images"]):
        raise ValueError("two images have the same `id`")
    for image in stored["images"]:
        size = stated_size(image.get("width"), image.get("height"), ("width", "height"))
        if not isinstance(image["file_name"], str):
            raise ValueError(f"the `file_name` of image {image['id']} is not text")
        name, entries = image["file_name"].replace("\\", "/"), found.pop(str(image["id"]), ())
        if name in labels:
            raise ValueError(f"two images have the `file_name` {name}")
        labels[name] = CocoLabel(path, image["id"], tuple(entries), size, names)
    if found:
        raise ValueError(f"an annotation's `image_id` is image {min(found)}, which is not listed")
    return labels


def _categories(stored: Mapping[str, Any]) -> dict[str, str]:
    """Their names by id, less the unused parent that Roboflow names after the project."""
    listed = stored.get("categories", ())
    pairs = {(str(each["id"]), str(each["name"])) for each in listed}
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two categories have the same `id`")
    parents = {each.get("supercategory") for each in listed if each["id"] != 0}
    used = any(str(entry["category_id"]) == "0" for entry in stored["annotations"])
    return {
        str(each["id"]): str(each["name"])
        for each in listed
        if used
        or (each["id"], each.get("supercategory")) != (0, "none")
        or each["name"] not in parents
    }


def _names(entries: Iterable[Any], listed: dict[str, str]) -> dict[str, str]:
    """A name for each category in use. If none is `listed`, they are empty."""
    used = {str(entry["category_id"]) for entry in entries}
    if listed and (unknown := used - listed.keys()):
        raise ValueError(f"a `category_id` is category {min(unknown)}, which is not listed")
    return listed or dict.fromkeys(sorted(used), "")


def _by_image(entries: Iterable[Any], kept: Collection[str]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for entry in entries:
        if str(entry["category_id"]) in kept:
            found[str(entry["image_id"])].append(entry)
    return found


def _is_crowd(entry: Mapping[str, Any]) -> bool:
    """CVAT, which writes `attributes`, sets `iscrowd` on every mask just to say that it is RLE."""
    painted = "attributes" in entry and isinstance(entry.get("segmentation"), dict)
    return bool(number(entry.get("iscrowd") or 0, "iscrowd")) and not painted


def _instance(entry: Mapping[str, Any], size: Size) -> Instance:
    score = 1.0 if entry.get("score") is None else number(entry["score"], "score")
    shape = entry.get("segmentation")
    if isinstance(shape, dict) and shape:
        try:
            return rasterised(shape, size, score)
        except (ValueError, TypeError) as error:
            raise ValueError(f"`segmentation` is not RLE that fits: {error}") from None
    polygons = _polygons(shape or [])
    if polygons and ("bbox" not in entry or any(len(each) > 4 for each in polygons)):
        return rasterised(polygons, size, score)
    box = numbers(entry["bbox"], "bbox").tolist()
    if len(box) == 5:
        raise ValueError("`bbox` has a fifth number, and tools differ on such a rotation")
    if len(box) != 4 or min(box[2:]) < 0:
        raise ValueError(f"`bbox` is {entry['bbox']}, and must be x, y, width and height")
    if max(box) < 1 and min(box[2:]) > 0:
        raise ValueError(f"`bbox` is {entry['bbox']}, and must be in pixels, not fractions")
    upright = Instance((box[0], box[1], box[2], box[3]), None, score)
    attributes = entry.get("attributes")
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None  # CVAT's
    if entry.get("rotation") or entry.get("angle"):
        raise ValueError("an annotation has `rotation` or `angle`, on whose unit tools differ")
    return upright.turned(number(degrees, "rotation")) if degrees else upright


def _polygons(shape: Any) -> list[Any]:
    """Each as x, y, x, y. Some tools write a lone polygon without its list, or as pairs."""
    if not isinstance(shape, list):
        raise ValueError("`segmentation` is neither polygons nor RLE")
    lone = all(not isinstance(each, list) or len(each) == 2 for each in shape)
    polygons = [numbers(each, "segmentation") for each in ([shape] if lone else shape)]
    if any(len(each) % 2 for each in polygons):
        raise ValueError("a polygon in `segmentation` has an x without its y")
    return [each for each in polygons if len(each)]


class CocoExporter(Exporter):
    def image_path(self, item: Item) -> Path:
        return self.out / "images" / f"{item.stem}{item.suffix}"

    def write(self, item: Item, objects: Objects) -> Any:
        ids = self.classes.category_ids
        return [coco_entry(shape, item.size, 0, 0, ids[kind]) for kind, shape in objects]

    def finish(self, written: Sequence[tuple[Item, Any]]) -> None:
        # Detectors report an image with a numeric stem under that number.
        stems = [item.stem for item, _ in written]
        numbers = [
            int(stem) for stem in stems if stem.isascii() and stem.isdigit() and len(stem) < 10
        ]
        ids = numbers if len(set(numbers)) == len(stems) else range(1, len(stems) + 1)
        categories = [
            {"id": n, "name": name}
            for n, name in zip(self.classes.category_ids, self.classes.names, strict=True)
        ]
        counter = count(1)
        for split in SPLITS:
            images, annotations = [], []
            for image_id, (item, entries) in zip(ids, written, strict=True):
                if item.split == split:
                    name, (width, height) = self.image_path(item).name, item.size
                    images.append(
                        {"id": image_id, "file_name": name, "width": width, "height": height}
                    )
                    annotations += [
                        {**e, "id": next(counter), "image_id": image_id} for e in entries
                    ]
            if images:
                about = {
                    "info": {"description": "flamesynth"},
                    "licenses": [],
                    "categories": categories,
                }
                text = json.dumps({**about, "images": images, "annotations": annotations})
                write_bytes(self.out / "annotations" / f"instances_{split}.json", text.encode())


class CocoPolygonExporter(CocoExporter):
    needs_outlines = True
    boxes_become = "rectangles"

    def write(self, item: Item, objects: Objects) -> Any:
        ids = self.classes.category_ids
        return [coco_polygon_entry(shape, ids[kind]) for kind, shape in objects]
