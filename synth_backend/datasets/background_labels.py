"""The labels and splits that backgrounds bring with them from a dataset of other things."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..parallel import threaded_map
from ..storage.hashes import content_hash
from ..storage.images import upright_size
from .annotation import Instance, Size
from .class_list import ClassList
from .example import Example
from .fire_free import FireFree
from .formats.coco import CocoLabel
from .formats.yolo import YoloLabel
from .splits import SPLITS, TRAIN

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BackgroundLabels:
    classes: ClassList
    examples: Mapping[str, Example]  # by id, of the pictures that hold objects
    sizes: Mapping[str, Size]  # of those, upright

    @classmethod
    def read(cls, examples: Sequence[tuple[str, Example]]) -> "BackgroundLabels":
        """From pictures with their ids. Every label is read now, so that no job stops halfway."""
        # Of a picture's copies, one that has objects counts.
        holding = {key: example for key, example in examples if example.others}
        sizes = dict(zip(holding, threaded_map(_checked_size, holding.values()), strict=True))
        labels = (label for example in holding.values() for label in example.others)
        if any(isinstance(each, CocoLabel | YoloLabel) and each.keypoints for each in labels):
            log.warning("The backgrounds' keypoints are left out; their boxes and masks are kept.")
        return cls(ClassList.merged(example.classes for _, example in examples), holding, sizes)

    def objects(self, key: str, size: Size) -> Sequence[Instance]:
        if key not in self.examples:
            return ()
        return self.examples[key].annotation(self.sizes[key]).at_size(size).others

    def record(self) -> dict[str, Any]:
        """As a job stores them."""
        digests = sorted((key, each.others_digest()) for key, each in self.examples.items())
        return self.classes.record() | {"labels": content_hash(repr(digests).encode())}


def labelled_files(found: FireFree) -> list[Path]:
    """The files to use if labels are kept. What a dataset's unlisted pictures show is unknown."""
    if found.unread:
        raise InputError(f"the backgrounds' labels cannot be kept: {found.unread.template}")
    if not any(example.others for example in found.examples.values()):
        return found.files
    files = [path for path in found.files if path not in found.unlisted]
    if left := sorted({*found.files} - {*files}):
        log.warning(
            "%d backgrounds, such as %s, are not used: their dataset has no label for them.",
            len(left),
            left[0],
        )
    if bare := [path for path in files if path not in found.examples]:
        log.warning(
            "%d backgrounds, such as %s, are in no dataset, and count as showing none of the "
            "things that are labelled in the others.",
            len(bare),
            bare[0],
        )
    return files


def own_splits(
    examples: Sequence[tuple[str, Example]], scenes: Mapping[str, str]
) -> dict[str, str]:
    """Each file's split by id, if the dataset holds any out. One with none takes its scene's.

    A picture or scene that is in several splits counts as held out.
    """
    given = {key: split for split in SPLITS for key, each in examples if each.split == split}
    if set(given.values()) <= {TRAIN}:
        return {}
    by_scene = {scenes[key]: split for split in SPLITS for key in given if given[key] == split}
    return {key: given.get(key) or by_scene.get(scene, TRAIN) for key, scene in scenes.items()}


def _checked_size(example: Example) -> Size:
    size = upright_size(example.image)
    _ = example.annotation(size).others
    return size
