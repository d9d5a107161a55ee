"""Reading COCO JSON: a dataset's annotations, or a detector's results."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..limits import MAX_PIXELS
from .annotation import Annotation, Instance, Size
from .example import Example, fire_classes, named_split
from .files import content_hash, read_text, visible_files
from .outlines import rasterised

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CocoLabel:
    """The fire annotations of one image."""

    source: Path
    image_id: Any
    entries: tuple[Mapping[str, Any], ...]
    size: Size | None = None  # that the coordinates refer to, if the file says
    names: Mapping[str, str] = field(default_factory=dict)  # of the file's categories, by id

    def __str__(self) -> str:
        return f"image {self.image_id} of {self.source}"

    def read(self, size: Size) -> Annotation:
        size = self.size or size
        with _understood(self):
            if not 0 < math.prod(size) <= MAX_PIXELS:
                raise ValueError(f"its size is {size[0]}x{size[1]}")
            fires = [_fire(entry, size) for entry in self.entries]
        return Annotation(size, [fire for fire in fires if fire.box[2] > 0 and fire.box[3] > 0])

    def digest(self) -> str:
        return content_hash(repr(self.entries).encode())


def coco_files(folder: Path) -> list[Path]:
    """The JSON files below `folder` that hold COCO annotations."""
    files = (path for path in visible_files(folder) if path.suffix.lower() == ".json")
    return [path for path in files if b'"annotations"' in path.read_bytes()]


def read_coco(path: Path, root: Path, fire_class: Collection[str]) -> list[Example]:
    """The examples of one annotation file, whose images lie in or beside its folder."""
    part = path.stem.rpartition("_")[2]  # instances_train2017.json goes with train2017/
    bases = (path.parent, path.parent.parent) if root == path else (path.parent, root)
    below = (part, f"images/{part}", "images", "data", "JPEGImages", ".")
    folders = [folder for base in bases for name in below if (folder := base / name).is_dir()]
    split = named_split(part, *(() if root == path else path.parent.relative_to(root).parts))
    examples = []
    for name, label in coco_labels(path, fire_class).items():
        places = (folder / end for end in (name, Path(name).name) for folder in folders)
        image = next((place for place in places if place.is_file()), None)
        if image is None:
            raise InputError(f"{path} lists {name}, which is not in {folders[0]}.")
        examples.append(Example(image, label, split))
    return examples


def coco_labels(
    path: Path, fire_class: Collection[str], known: Mapping[str, str] | None = None
) -> dict[str, CocoLabel]:
    """By file name, or for a list of results by image id. Those may use `known` categories."""
    with _understood(path):
        stored = json.loads(read_text(path))
        if isinstance(stored, list):
            fitting = known and all(str(entry["category_id"]) in known for entry in stored)
            names = dict(known or {}) if fitting else {}
            return {
                key: CocoLabel(path, key, tuple(entries))
                for key, entries in _by_image(stored, names, fire_class, path).items()
            }
        names = _categories(stored)
        found, labels = _by_image(stored["annotations"], names, fire_class, path), {}
        if len({str(image["id"]) for image in stored["images"]}) < len(stored["images"]):
            raise ValueError("two images have the same id")
        for image in stored["images"]:
            size = (int(image["width"]), int(image["height"])) if image.get("width") else None
            name, entries = image["file_name"].replace("\\", "/"), found.pop(str(image["id"]), ())
            if name in labels:
                raise ValueError(f"it lists {name} twice")
            labels[name] = CocoLabel(path, image["id"], tuple(entries), size, names)
        if found:
            raise ValueError(f"an annotation is for image {min(found)}, which it does not list")
    return labels


def _categories(stored: Mapping[str, Any]) -> dict[str, str]:
    """Their names by id, less the unused parent that Roboflow names after the project."""
    listed = stored.get("categories", ())
    parents = {each.get("supercategory") for each in listed if each["id"] != 0}
    used = any(str(entry["category_id"]) == "0" for entry in stored["annotations"])
    return {
        str(each["id"]): str(each["name"])
        for each in listed
        if used
        or (each["id"], each.get("supercategory")) != (0, "none")
        or each["name"] not in parents
    }


def _by_image(
    entries: Iterable[Any], names: dict[str, str], fire_class: Collection[str], path: Path
) -> dict[str, list[Any]]:
    used = {str(entry["category_id"]) for entry in entries}
    if names and not used <= names.keys():
        raise ValueError(f"category {min(used - names.keys())} is not among its categories")
    listed = names or dict.fromkeys(sorted(used), "")
    flames, found = fire_classes(listed, fire_class, path), defaultdict(list)
    if used and not used & flames:
        log.warning("%s has annotations, but none of flame's class; see --fire-class.", path)
    for entry in entries:
        if str(entry["category_id"]) in flames:
            found[str(entry["image_id"])].append(entry)
    return found


def _fire(entry: Mapping[str, Any], size: Size) -> Instance:
    score, shape = float(entry.get("score", 1)), entry.get("segmentation")
    if shape and shape != [[]]:
        return rasterised(shape, size, score)
    x, y, width, height = map(float, entry["bbox"])
    if not (math.isfinite(x + y + width + height) and min(width, height) >= 0):
        raise ValueError(f"{entry['bbox']} is not a box")
    return Instance((x, y, width, height), None, score)


@contextmanager
def _understood(what: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{what} is not valid COCO: an entry has no {error}.") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{what} is not valid COCO: {error}.") from None
