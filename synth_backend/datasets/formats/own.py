"""Our own datasets, whose manifest says what they must hold."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...errors import InputError
from ...parallel import background_writer
from ...progress import Progress
from ...resizing import size_of
from ...storage.files import write_bytes
from ...storage.hashes import content_hash
from ...storage.images import encode_image, write_image, write_mask
from ...storage.videos import video_writer
from ..annotation import SMOKE, Annotation, Instance, Size
from ..class_list import ClassList
from ..classes import is_fire, require_known
from ..example import Example
from ..images import read_image
from ..manifest import MANIFEST, Chunks, has_manifest
from ..record import DatasetRecord, Kind
from ..sample import Sample
from ..splits import TRAIN
from .fields import understood
from .listing import Listing, folded, require_whole
from .mask_folders import Named, masked_example, named_below, paired, require_masks
from .masks import MaskFile, mask_files
from .outlines import coco_entry, rasterised


@dataclass(frozen=True)
class StoredObjects:
    """The labels that a sample's background had, as its manifest row holds them."""

    where: str
    size: Size
    entries: Sequence[Mapping[str, Any]]
    classes: Collection[str]

    def __str__(self) -> str:
        return self.where

    def read(self, size: Size) -> Annotation:
        with understood(self, "as a manifest row"):
            width, height = self.size
            return Annotation((width, height), [*map(self._instance, self.entries)])

    def digest(self) -> str:
        return content_hash(repr((self.size, self.entries)).encode())

    def _instance(self, entry: Mapping[str, Any]) -> Instance:
        if entry["class"] not in self.classes:
            raise ValueError(f"{entry['class']} is not one of the dataset's classes")
        x, y, width, height = map(float, entry["box"])
        runs = entry.get("segmentation")
        shape = rasterised(runs, self.size) if runs else Instance((x, y, width, height))
        return replace(shape, class_name=entry["class"], ignored=bool(entry.get("ignored")))

    @staticmethod
    def entry(each: Instance, size: Size) -> dict[str, Any]:
        entry = {"class": each.class_name, "box": [round(side, 3) for side in each.box]}
        runs = coco_entry(each, size, 0, 0, 0).get("segmentation")
        more = {"segmentation": runs, "ignored": each.ignored}
        return entry | {key: value for key, value in more.items() if value}


class Row(NamedTuple):
    """What is kept in memory of a manifest row."""

    split: str
    sources: tuple[str, ...]
    objects: tuple[StoredObjects, ...]  # none, or one

    @classmethod
    def of(cls, row: Mapping[str, Any], record: DatasetRecord) -> "Row":
        objects: tuple[StoredObjects, ...] = ()
        if entries := row.get("objects"):
            where = f"the row for {row['id']} in {record.folder / MANIFEST}"
            names = record.object_classes.names if record.object_classes else ()
            objects = (StoredObjects(where, row.get("size", ()), entries, names),)
        return cls(row["split"], tuple(row["sources"]), objects)


def read_own(
    listing: Listing,
    record: DatasetRecord,
    rows: Mapping[str, Row],
    fire_class: Collection[str],
    unmasked: bool,
) -> dict[str, Example]:
    """The samples that are in `rows`, and pictures that were added since."""
    folder, images = listing.root, named_below(listing, "images")
    masks = paired(images, named_below(listing, "masks"))
    fix = f"delete those samples' images and their rows in {MANIFEST}"
    for kind, files in (("images", images), ("masks", masks)):
        require_whole(folder, kind, [name for name in rows if name not in files], len(rows), fix)
    if not images:
        raise InputError(f"{folder} has no images left.")
    if not unmasked:
        require_masks(images, masks)
    for name in images.keys() - rows.keys() if record.paste else ():
        if re.fullmatch("[0-9]{7}", name) and int(name) < record.count:
            raise InputError(
                f"{folder / MANIFEST} has lost the row, and so the split, of {name}; "
                "copy the dataset again, or delete that image."
            )
    labels = _labels(listing, masks, rows.keys(), fire_class)
    # Smoke may have been chosen as flame. In others' pictures `refine` leaves its masks blank.
    known = record.kind is not Kind.REFINED_PICTURES and not _smoke_among(fire_class)
    smoke, examples = named_below(listing, SMOKE) if known else {}, {}
    for name, image in images.items():
        example = masked_example(name, image, labels.get(name), smoke.get(name))
        if row := rows.get(name):
            classes = (record.object_classes or ClassList()).including(*example.classes.names)
            others = (*example.others, *row.objects)
            example = Example(image, example.label, row.split, row.sources, classes, others)
        examples[name] = example
    return examples


def _smoke_among(fire_class: Collection[str]) -> set[str]:
    return {value for value in fire_class if folded(value.strip()) == SMOKE}


def _labels(
    listing: Listing, masks: Named, ours: Collection[str], fire_class: Collection[str]
) -> dict[str, MaskFile]:
    """Our classes are `fire` and `smoke`. Any other is a value in masks that a user has painted."""
    smoke = _smoke_among(fire_class)
    fire = {value for value in fire_class if is_fire(value)}
    if {*fire_class} <= smoke | fire:
        require_known(fire_class, smoke | fire, True, "")
        added = {name: path for name, path in masks.items() if name not in ours}
        labels = {name: MaskFile(path) for name, path in masks.items()} | mask_files(added, ())
    else:
        labels = mask_files(masks, fire_class, elsewhere=smoke | fire)
    if smoke:
        hazes = named_below(listing, "smoke")
        missing = [name for name in masks if name not in hazes]
        require_whole(listing.root, "smoke masks", missing, len(masks), "choose another class")
        return {
            name: replace(label, joined=hazes[name])
            if fire or label.fire_class
            else MaskFile(hazes[name])
            for name, label in labels.items()
        }
    numbers = named_below(listing, "instances")
    return {
        name: replace(label, instances=numbers.get(name)) if name in ours else label
        for name, label in labels.items()
    }


@dataclass(frozen=True)
class DatasetWriter(Chunks):
    """The files of a dataset."""

    suffix: str  # of the images

    def image_path(self, index: int) -> Path:
        return self.folder / "images" / f"{index:07d}{self.suffix}"

    def write(
        self, index: int | str, sample: Sample, split: str, sources: Iterable[str]
    ) -> dict[str, Any]:
        """Save one sample under its number or name, and return the start of its manifest row."""
        name = index if isinstance(index, str) else f"{index:07d}"
        labels = (
            (write_mask, "masks", sample.mask),
            (write_image, "instances", sample.instances),
            (write_mask, "smoke", sample.smoke),
        )
        for write, part, label in labels:
            path = self.folder / part / f"{name}.png"
            if label.any():
                write(path, label)
            else:
                write_bytes(path, _blank_label(label.shape))
        write_image(self.folder / "images" / f"{name}{self.suffix}", sample.image)
        fires = (sample.instances == n for n in range(1, int(sample.instances.max()) + 1))
        size = size_of(sample.instances)
        objects = [StoredObjects.entry(each, size) for each in sample.objects]
        return {
            "id": name,
            "split": split,
            "size": size,
            "boxes": [cv2.boundingRect(fire.view(np.uint8)) for fire in fires],
            "sources": sorted(set(sources)),
            **({"objects": objects} if objects else {}),
        }


@lru_cache(16)
def _blank_label(shape: tuple[int, ...]) -> bytes:
    """Many labels are empty, and take as long to encode as any."""
    return encode_image(np.zeros(shape, np.uint8), ".png")


def write_video_dataset(
    out: Path,
    count: int,
    frame_rate: float,
    sources: Sequence[str],
    frames: Iterable[Callable[[], Sample]],
    progress: Progress,
) -> None:
    """Write video.mp4 and every frame. Of `frames`, only those not written before are called."""
    if has_manifest(out):
        return
    writer, rows = DatasetWriter(out, count, ".png"), list[dict[str, Any]]()
    pending = {index: chunk for chunk in writer.pending() for index in chunk}

    def write(index: int, frame: Callable[[], Sample]) -> None:
        if index not in pending:
            add_frame(read_image(writer.image_path(index)))
            return
        sample = frame()
        add_frame(sample.image)
        rows.append(
            {**writer.write(index, sample, TRAIN, sources), "time": round(index / frame_rate, 4)}
        )
        if index == pending[index][-1]:
            writer.commit(pending[index], rows)
            rows.clear()

    with (
        video_writer(out / "video.mp4", frame_rate) as add_frame,
        background_writer(write, 2) as write_later,
    ):
        for index, frame in zip(progress(range(count), count, "frame"), frames, strict=False):
            write_later(index, frame)
    writer.finish()
