"""Between pixels and the shapes that label files hold: run lengths and polygons."""

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_masks

from ..annotation import Instance, Size


def coco_entry(
    instance: Instance, size: Size, number: int, image: int, category: int
) -> dict[str, Any]:
    """COCO's annotation of one instance in a picture of (width, height), with compressed RLE."""
    entry = {
        "id": number,
        "image_id": image,
        "category_id": category,
        "iscrowd": int(instance.ignored),
    }
    if instance.pixels is None:
        return {**entry, "bbox": list(instance.box), "area": instance.box[2] * instance.box[3]}
    mask = np.zeros(size[::-1], np.uint8, order="F")
    instance.paint(mask, 1)
    runs = {"size": list(size[::-1]), "counts": coco_masks.encode(mask)["counts"].decode()}
    return {
        **entry,
        "bbox": list(instance.box),
        "area": int(instance.pixels.sum()),
        "segmentation": runs,
    }


def coco_polygon_entry(instance: Instance, category: int) -> dict[str, Any]:
    """As `coco_entry`, with no ids yet, and with one polygon for readers that take no RLE."""
    entry = {"category_id": category, "iscrowd": int(instance.ignored), "bbox": list(instance.box)}
    outline = polygon(instance).ravel().tolist()
    area = (
        instance.box[2] * instance.box[3] if instance.pixels is None else int(instance.pixels.sum())
    )
    return {**entry, "area": area, "segmentation": [outline]}


def rasterised(shape: Any, size: Size, score: float = 1.0) -> Instance:
    """The instance of a COCO segmentation: RLE, or a list of polygons as x, y, x, y in pixels."""
    width, height = size
    if isinstance(shape, dict):
        shape = {**shape, "size": [int(side) for side in shape["size"]]}
        if shape["size"] != [height, width]:
            raise ValueError("the mask is not of its image's size")
        plain = isinstance(shape["counts"], list)
        mask = coco_masks.decode(coco_masks.frPyObjects(shape, height, width) if plain else shape)
        return Instance.of(mask > 0, score)
    # The cost of a polygon grows with its length, so none may stray far from the picture.
    far = 4 * max(size)
    corners = [np.clip(np.array(each, float).reshape(-1, 2), -far, far) for each in shape]
    if not all(np.isfinite(each).all() for each in corners):
        raise ValueError("a polygon's corner is not a number")
    areas = [each.ravel().tolist() for each in corners if len(each) > 2]
    mask = np.zeros((height, width), bool)
    if areas:
        mask = coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(areas, height, width))) > 0
    if not mask.any():  # too thin to cover a pixel's centre, but still there
        x, y = np.clip(np.concatenate(corners), 0, (width - 1, height - 1)).astype(int).T
        mask[y, x] = True
    return Instance.of(mask, score)


def polygon(instance: Instance) -> np.ndarray:
    """(N, 2) corners of one outline, which reaches holes and loose parts by lines of no width.

    It runs a quarter of a pixel inside the edge. Readers that test pixel centres and readers that
    truncate the corners then fill the same pixels, and a single pixel still has four corners.
    An instance that is only a box gives that rectangle.
    """
    if instance.pixels is None:
        x, y, width, height = instance.box
        return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
    doubled = instance.pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    outline, *others = sorted((each[:, 0] for each in contours), key=len, reverse=True)
    matcher = cv2.BFMatcher()
    for other in others:
        pairs = matcher.match(other.astype(np.float32), outline.astype(np.float32))
        nearest = min(pairs, key=lambda pair: pair.distance)
        loop, at = np.roll(other, -nearest.queryIdx, axis=0), nearest.trainIdx
        outline = np.concatenate([outline[: at + 1], loop, loop[:1], outline[at:]])
    return np.asarray((outline + 0.5) / 2 + instance.box[:2])
