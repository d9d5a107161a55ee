"""Another tool's predictions: masks, YOLO text files or COCO JSON."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from synth_backend.datasets.annotation import Annotation, Size
from synth_backend.datasets.coco import CocoLabel, coco_files, coco_labels
from synth_backend.datasets.example import Example, Label
from synth_backend.datasets.files import visible_files
from synth_backend.datasets.images import named_files, named_images
from synth_backend.datasets.labelled import MASK_SUFFIXES
from synth_backend.datasets.masks import MaskFile, mask_files
from synth_backend.datasets.videos import Video, frame_name
from synth_backend.datasets.yolo import YoloLabel, flame_classes, is_label
from synth_backend.errors import InputError

from .metrics import CONFIDENT


class StoredPredictions:
    """Those for the pictures in `sets`, by each one's path, and for the frames of `footage`."""

    def __init__(
        self,
        source: Path,
        sets: Sequence[Mapping[str, Example]],
        footage: Sequence[Video],
        fire_class: Collection[str],
    ) -> None:
        truths = {str(e.image): e.label for examples in sets for e in examples.values()}
        stored, self._labels = _stored(source, fire_class, [*truths.values()]), {}
        wanted = _names(sets, footage)
        if all(isinstance(label, CocoLabel) and not label.size for label in stored.values()):
            # A list of results goes by the truth's ids, unless its numbers fit the stems better.
            ids = {k: [str(t.image_id)] for k, t in truths.items() if isinstance(t, CocoLabel)}
            wanted = max(
                wanted | ids,
                wanted,
                key=lambda scheme: sum(not stored.keys().isdisjoint(n) for n in scheme.values()),
            )
        by_stem, taken = defaultdict(list), dict[str, str]()
        for name in stored:
            by_stem[PurePosixPath(name).name].append(name)
        every_image = any(isinstance(label, MaskFile) for label in stored.values())
        for key, names in wanted.items():
            alike = (by_stem[name][0] for name in names if len(by_stem.get(name, ())) == 1)
            found = next((name for name in names if name in stored), None) or next(alike, None)
            if found is None and every_image:
                raise InputError(f"{key} has no prediction; add {names[0]}.png to {source}.")
            if found is not None:
                if taken.setdefault(found, key) != key:
                    raise InputError(
                        f"two test images are named {found}; score their sets one at a time."
                    )
                self._labels[key] = stored[found]
        if stored and not self._labels:
            raise InputError(
                f"no prediction in {source}, such as {min(stored)}, names a test image."
            )

    def __call__(self, key: str, image_size: Size, size: Size) -> Annotation:
        """The prediction for a picture of `image_size`, at `size`. No file means no detection."""
        label = self._labels.get(key)
        found = label.read(image_size).at_size(size) if label else Annotation(size, [])
        if isinstance(label, MaskFile):
            return found
        confident = [fire for fire in found.fires if fire.score >= CONFIDENT]
        return Annotation(size, found.fires, Annotation(size, confident).mask)


def _names(sets: Sequence[Mapping[str, Example]], footage: Sequence[Video]) -> dict[str, list[str]]:
    """For each test picture, what other tools may call it: its path, stem or number."""
    names = {}
    for name, example in (item for examples in sets for item in examples.items()):
        stem = example.image.stem
        called = [name, stem, example.image.name, *(name + end for end in MASK_SUFFIXES)]
        if stem.isascii() and stem.isdigit():
            called += [str(int(stem)), frame_name("video", int(stem))]
        names[str(example.image)] = called
    for video in footage:
        frames = (frame_name(video.path.stem, index) for index in range(len(video.times)))
        names |= {name: [name] for name in frames}
    return names


def _stored(
    source: Path, fire_class: Collection[str], truths: Sequence[Label | None]
) -> Mapping[str, Label]:
    def classes(kind: type[CocoLabel] | type[YoloLabel]) -> Any:
        """Predictions that name no classes share those of a truth in their own format."""
        return next((t.names for t in truths if isinstance(t, kind) and len(t.names) > 1), None)

    if (source / "masks").is_dir():
        return mask_files(named_images(source / "masks"), fire_class, predicted=True)
    root = source / "labels" if (source / "labels").is_dir() else source
    files = visible_files(root) if root.is_dir() else None
    if files is not None and ((texts := list(filter(is_label, files))) or not files):
        flames = flame_classes(source, texts, fire_class, classes(YoloLabel))
        return {name: YoloLabel(path, *flames) for name, path in named_files(texts, root).items()}
    if source.suffix.lower() == ".json" or (source.is_dir() and coco_files(source)):
        paths = coco_files(source) if source.is_dir() else [source]
        return {
            str(PurePosixPath(name).with_suffix("")) if label.size else name: label
            for path in paths
            for name, label in coco_labels(path, fire_class, classes(CocoLabel)).items()
        }
    return mask_files(named_images(source), fire_class, predicted=True)
