"""Another tool's predictions: masks, YOLO text files or COCO JSON."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath

from synth_backend.datasets.annotation import Annotation, Size
from synth_backend.datasets.coco import coco_files, coco_labels
from synth_backend.datasets.example import Label
from synth_backend.datasets.files import visible_files
from synth_backend.datasets.images import named_files, named_images
from synth_backend.datasets.masks import MaskFile
from synth_backend.datasets.yolo import YoloLabel, flame_classes, is_label
from synth_backend.errors import InputError

from .metrics import CONFIDENT


class StoredPredictions:
    """`wanted` gives, for each test picture, the names that its prediction may go by."""

    def __init__(
        self, source: Path, wanted: Mapping[str, Sequence[str]], fire_class: Collection[str]
    ) -> None:
        stored, self._labels = _stored(source, fire_class), {}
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


def _stored(source: Path, fire_class: Collection[str]) -> dict[str, Label]:
    if (source / "masks").is_dir():
        return {name: MaskFile(path) for name, path in named_images(source / "masks").items()}
    files = visible_files(source) if source.is_dir() else [source]
    root = source / "labels" if (source / "labels").is_dir() else source
    if texts := [path for path in files if is_label(path) and root in path.parents]:
        flames = flame_classes(source, texts, fire_class)
        return {name: YoloLabel(path, flames) for name, path in named_files(texts, root).items()}
    if source.suffix.lower() == ".json" or (source.is_dir() and coco_files(source)):
        paths = coco_files(source) if source.is_dir() else [source]
        return {
            str(PurePosixPath(name).with_suffix("")) if label.size else name: label
            for path in paths
            for name, label in coco_labels(path, fire_class).items()
        }
    return {name: MaskFile(path) for name, path in named_images(source).items()}
