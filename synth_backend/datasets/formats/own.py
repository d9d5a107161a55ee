"""Our own datasets, whose manifest says what they must hold."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...errors import InputError
from ...parallel import background_writer
from ...progress import Progress
from ...storage.files import write_bytes
from ...storage.images import encode_image, write_image, write_mask
from ...storage.videos import video_writer
from ..classes import is_fire, require_known
from ..example import Example
from ..images import read_image
from ..manifest import MANIFEST, Chunks, has_manifest
from ..record import DatasetRecord
from ..sample import Sample
from ..splits import TRAIN
from .listing import Listing, folded, require_whole
from .mask_folders import Named, named_below, paired, require_masks, split_of
from .masks import MaskFile, mask_files


def read_own(
    listing: Listing,
    record: DatasetRecord,
    rows: Mapping[str, tuple[str, tuple[str, ...]]],
    fire_class: Collection[str],
    unmasked: bool,
) -> dict[str, Example]:
    """The samples whose split and sources are in `rows`, and pictures that were added since."""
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
    return {
        name: Example(image, labels.get(name), *rows.get(name, (split_of(name), ())))
        for name, image in images.items()
    }


def _labels(
    listing: Listing, masks: Named, ours: Collection[str], fire_class: Collection[str]
) -> dict[str, MaskFile]:
    """Our classes are `fire` and `smoke`. Any other is a value in masks that a user has painted."""
    smoke = {value for value in fire_class if folded(value.strip()) == "smoke"}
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
        return {
            "id": name,
            "split": split,
            "size": sample.instances.shape[::-1],
            "boxes": [cv2.boundingRect(fire.view(np.uint8)) for fire in fires],
            "sources": sorted(set(sources)),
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
