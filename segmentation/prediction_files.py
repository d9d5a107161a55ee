"""Reading another tool's predictions: masks, YOLO text files or COCO JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from synth_backend.datasets.example import Label
from synth_backend.datasets.formats.coco import CocoLabel, coco_files, coco_results
from synth_backend.datasets.formats.darknet import CLASS_LIST
from synth_backend.datasets.formats.yolo import YoloLabel, is_label, result_names
from synth_backend.errors import InputError
from synth_backend.storage.files import visible_files
from synth_backend.storage.media import IMAGE_SUFFIXES, named_files, named_images

from .predicted_classes import PredictedClasses


def read_predictions(source: Path, top: Path, classes: PredictedClasses) -> Mapping[str, Label]:
    """By name. `source` is, or lies in, the `top` that the user gave, which may list classes."""
    if (source / "masks").is_dir():
        return classes.masks(named_images(source / "masks"))
    root = source / "labels" if (source / "labels").is_dir() else source
    files = visible_files(root) if root.is_dir() else [source]
    texts = list(filter(is_label, files))
    if texts or all(path.name == CLASS_LIST for path in files):
        labels = dict(_yolo(texts, source, top, classes))
        names = named_files(texts, root if root.is_dir() else root.parent)
        return {name: labels[path] for name, path in names.items()}
    if source.suffix.lower() == ".json" or (source.is_dir() and coco_files(source)):
        paths = coco_files(source) if source.is_dir() else [source]
        return _by_stem([item for path in paths for item in _coco(path, classes)], source)
    return classes.masks(named_images(source))


def is_results(stored: Mapping[str, Label]) -> bool:
    """Whether they are a list of COCO results, which are known only by their `image_id`."""
    return any(
        isinstance(label, CocoLabel) and not label.size and name == label.image_id
        for name, label in stored.items()
    )


def _yolo(
    texts: Sequence[Path], source: Path, top: Path, classes: PredictedClasses
) -> Iterator[tuple[Path, YoloLabel]]:
    """Each file has the classes that are listed nearest to it."""
    folders, groups = defaultdict(list), defaultdict[Path, list[Path]](list)
    for path in texts:
        folders[path.parent].append(path)
    for folder, paths in folders.items():
        above = (up for up in (folder, *folder.parents) if up.is_relative_to(top))
        home = source if source.is_dir() else folder
        groups[next((up for up in above if (up / CLASS_LIST).is_file()), home)] += paths
    for root, paths in groups.items():
        names = result_names(root, paths)
        flames = classes.flames({str(n): name for n, name in names.items()}, True, root)
        yield from ((path, YoloLabel(path, frozenset(map(int, flames)), names)) for path in paths)


def _coco(path: Path, classes: PredictedClasses) -> Iterator[tuple[str, CocoLabel]]:
    """Each image's file name, or else its id. All classes are read, and then flame's are kept."""
    labels, names = coco_results(path)
    flames = classes.flames(names, False, path)
    for name, label in labels.items():
        kept = tuple(_detection(e) for e in label.entries if str(e["category_id"]) in flames)
        if name == label.image_id and label.entries and (file := label.entries[0].get("file_name")):
            yield str(file).replace("\\", "/"), replace(label, image_id=file, entries=kept)
        else:
            yield name, replace(label, entries=kept)


def _detection(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Some tools call the score a confidence, and round a small box's side to no pixels."""
    scores = (entry[key] for key in ("score", "confidence", "conf") if entry.get(key) is not None)
    result = {**entry, "score": next(scores, None)}
    if isinstance(box := entry.get("bbox"), list) and len(box) == 4 and any(box):
        result["bbox"] = [*box[:2], *(1 if side == 0 else side for side in box[2:])]
    return result


def _by_stem(labels: Sequence[tuple[str, CocoLabel]], source: Path) -> dict[str, Label]:
    """A name loses its suffix, as a tool may have converted the picture, unless two then clash."""

    def stem(name: str) -> str:
        suffix = PurePosixPath(name).suffix
        return name.removesuffix(suffix) if suffix.lower() in IMAGE_SUFFIXES else name

    for name, count in Counter(name for name, _ in labels).items():
        if count > 1:
            raise InputError(f"two files in {source} have predictions for {name}; give one file.")
    stems = Counter(stem(name) for name, _ in labels)
    return {name if stems[stem(name)] > 1 else stem(name): label for name, label in labels}
