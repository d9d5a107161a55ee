"""Reading LabelMe: a JSON file of shapes for each image."""

import base64
import io
import json
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ...storage.files import read_text
from ...storage.hashes import content_hash
from ..annotation import FIRE, Annotation, Instance, Size
from ..class_list import ClassList
from ..classes import class_names, fire_names
from ..example import Example, named_split
from .fields import detector_output, numbers, stated_size, understood
from .listing import Listing, require_whole, warn_left_out
from .outlines import rasterised

_BOXES = ("rectangle", "oriented_rectangle", "rotation")  # the last is X-AnyLabeling's
_LINE_WIDTH, _POINT_RADIUS = 10, 5  # pixels, as in LabelMe's own masks
_FEWEST_POINTS = {"polygon": 3, "point": 1, "points": 1} | dict.fromkeys(
    (*_BOXES, "circle", "line", "linestrip", "mask"), 2
)

Shape = Mapping[str, Any]


@dataclass(frozen=True)
class LabelMeLabel:
    path: Path
    shapes: tuple[Shape, ...]  # those of flame, or those of the other classes
    size: Size | None  # that the coordinates refer to, if the file says
    class_names: Mapping[str, str] = field(default_factory=dict)  # by label; none for flame

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        size, groups = self.size or size, defaultdict(list)
        with understood(self, "LabelMe"):
            for number, shape in enumerate(self.shapes):
                group = shape.get("group_id")
                key = number if group is None else (str(shape["label"]).casefold(), str(group))
                groups[self.class_names.get(str(shape["label"]), FIRE), key].append(
                    replace(_part(shape, size), ignored=bool(shape.get("difficult")))
                )
        found = (replace(_joined(parts, size), class_name=n) for (n, _), parts in groups.items())
        return Annotation(size, [each for each in found if min(each.box[2:]) > 0])

    def digest(self) -> str:
        return content_hash(repr((self.shapes, self.size)).encode())


def labelme_files(listing: Listing) -> list[Path]:
    """One LabelMe file in the folder, if it has any."""
    return next(([path] for path in listing.ending(".json") if _is_labelme(path)), [])


def read_labelme(listing: Listing, fire_class: Collection[str]) -> list[Example]:
    """An image with no JSON file has not been labelled, and is left out."""
    files, missing = [], []
    for path in listing.ending(".json"):
        # Other JSON is passed over, unless it is cut short and so may have been LabelMe's.
        if not _is_labelme(path) and path.read_bytes().strip().endswith((b"}", b"]")):
            continue
        with understood(path, "LabelMe"):
            stored = json.loads(read_text(path))
            shapes = [(str(shape["label"]), shape) for shape in stored["shapes"]]
            if any(shape.get("score") is not None for _, shape in shapes):
                raise detector_output(path, "a `score` on its shapes")
            fields = "imageWidth", "imageHeight"
            size = stated_size(stored.get(fields[0]), stored.get(fields[1]), fields)
            image = _image(path, stored.get("imagePath") or "", listing)
        if image:
            files.append((path, image, shapes, size))
        else:
            missing.append(f"the `imagePath` of {path}")
    total = len(files) + len(missing)
    require_whole(listing.root, "images", missing, total, "delete their JSON files")
    warn_left_out({*listing.images} - {file[1] for file in files}, "they have no JSON file")
    names = sorted({name for _, _, shapes, _ in files for name, _ in shapes})
    flames = fire_names(names, fire_class, listing.root)
    called = class_names({name: name for name in names}, flames)
    classes, examples = ClassList.of(dict.fromkeys(called.values())), []
    for path, image, shapes, size in files:
        label = LabelMeLabel(path, tuple(shape for name, shape in shapes if name in flames), size)
        rest = tuple(shape for name, shape in shapes if name not in flames)
        others = (LabelMeLabel(path, rest, size, called),) if rest else ()
        split = named_split(*listing.folders(path))
        examples.append(Example(image, label, split, classes=classes, others=others))
    return examples


def _is_labelme(path: Path) -> bool:
    text = path.read_bytes()
    return b'"shapes"' in text and (b'"imagePath"' in text or b'"points"' in text)


def _image(path: Path, written: str, listing: Listing) -> Path | None:
    """A pair that was renamed keeps its old `imagePath`, so the file's own name comes first."""
    stated = PureWindowsPath(written)
    beside = listing.find(path.parent, path.stem + stated.suffix) if stated.suffix else None
    if beside:
        return beside
    found = listing.locate(written, path.parent) if stated.name else None
    if found and found.is_file():
        inside = found.is_absolute() and found.is_relative_to(listing.root.resolve())
        return listing.root / found.relative_to(listing.root.resolve()) if inside else found
    return listing.image_of(path, path.stem) or listing.image_of(path, stated.stem)


def _part(shape: Shape, size: Size) -> Instance:
    kind = shape.get("shape_type") or "polygon"
    if kind not in _FEWEST_POINTS:
        raise ValueError(f"`shape_type` is {kind}, and must be one of {', '.join(_FEWEST_POINTS)}")
    values = numbers(shape["points"], "points")
    if len(values) % 2 or len(values) < 2 * _FEWEST_POINTS[kind]:
        raise ValueError(f"the `points` of a {kind} must be {_FEWEST_POINTS[kind]} or more pairs")
    points = np.clip(values.reshape(-1, 2), -4 * max(size), 4 * max(size))
    if kind in _BOXES:
        return Instance.around(points)
    if kind == "polygon":
        return rasterised([points], size)
    canvas = Image.new("1", size)
    draw, corners = ImageDraw.Draw(canvas), [(x, y) for x, y in points.tolist()]
    if kind == "mask":
        canvas.paste(1, (int(corners[0][0]), int(corners[0][1])), _painted(shape["mask"]))
    elif kind in ("line", "linestrip"):
        draw.line(corners, 1, _LINE_WIDTH)
    else:
        radius = math.dist(*corners[:2]) if kind == "circle" else _POINT_RADIUS
        for x, y in corners[:1] if kind == "circle" else corners:
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), 1)
    return Instance.of(np.asarray(canvas.convert("L")) > 0)


def _painted(text: Any) -> Image.Image:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text))) as image:
            return Image.fromarray(np.asarray(image.convert("L")) > 0)
    except (OSError, ValueError, TypeError, Image.DecompressionBombError):
        raise ValueError("a shape's `mask` is not a PNG in base64") from None


def _joined(parts: list[Instance], size: Size) -> Instance:
    """The shapes of one group are one instance. A box around its outlines adds nothing to them."""
    if len(parts) == 1:
        return parts[0]
    if outlines := [part for part in parts if part.pixels is not None]:
        mask = Annotation(size, outlines).mask
        if all(part.pixels is not None or mask[part.window].any() for part in parts):
            return Instance.of(mask)
    boxes = np.array([part.box for part in parts])
    return Instance.around(np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))
