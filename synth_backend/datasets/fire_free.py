"""Finding the files that may serve as backgrounds, and refusing those that are labelled as fire."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ..errors import InputError
from ..storage.files import visible_files
from ..storage.images import opened
from ..storage.media import media_files
from ..storage.output import OutputFormat
from .annotation import FIRE
from .classes import FIRE_OPTIONAL
from .example import SPLIT_NAMES, Example, NoFireClassError, named_split
from .formats.ultralytics import is_run_folder
from .labelled import Dataset, is_dataset
from .record import DATASET, PARTS

# Our own folders, and those of their files that show fire or its labels.
_OURS = (
    OutputFormat(DATASET.marker, DATASET.name, 1, rf"({'|'.join(PARTS)})/.+|video\.mp4"),
    OutputFormat("library.json", "flamesynth-library", 1, r"clip-\d+/.+"),
    OutputFormat("clip.json", "flamesynth-clip", 1, r"(frames|masks)/.+|video\.mp4"),
    OutputFormat("pairs.json", "flamesynth-pairs", 1, r"(inputs|targets|masks|local|support)/.+"),
    OutputFormat("predictions.json", "flamesynth-predictions", 1, r"(masks|overlays)/.+"),
)
_PICTURE_FOLDER = re.compile(r"(jpeg)?images|imgs?|data|obj(_.+_data)?", re.IGNORECASE)
_LABEL_FOLDER = re.compile(
    r"(.+[_-])?masks?|labels?|annotations?|instances|gt|(segmentation|panoptic).*", re.IGNORECASE
)
_MASK_STEM = re.compile(r".+_(mask|gt)", re.IGNORECASE)
_LABEL_SUFFIXES = (".json", ".txt", ".xml")
# What a file that describes a dataset has in it.
_SIGNS = {".json": b'"annotations"', ".yaml": b"names", ".yml": b"names", ".names": b""}
_DEEPEST = 3  # steps from a dataset down to a folder of its pictures


@dataclass
class FireFree:
    """The images and videos in a source, less masks. Fire that has no label cannot be known."""

    folder: Path  # that holds them
    files: list[Path] = field(default_factory=list)
    examples: dict[Path, Example] = field(default_factory=dict)  # of those that a dataset lists
    unlisted: set[Path] = field(default_factory=set)  # those that lie in one, and are no part of it
    unread: InputError | None = None  # what is wrong with labels whose classes are not fire

    @classmethod
    def find(cls, source: Path) -> "FireFree":
        """A dataset counts whether `source` is it, describes it, holds it or is a part of it."""
        if source.is_file() and is_dataset(source):
            return cls._described(source)
        top, found = source.resolve(), cls(source if source.is_dir() else source.parent)
        files = {top / path.relative_to(source): path for path in media_files(source)}
        below = _by_folder(files)
        _refuse_ours(source, below)

        labels_of, masks = cache(_labels_of), set[Path]()
        settled = {path for folder in filter(is_run_folder, below) for path in below[folder]}
        doubts, datasets = list[tuple[Path, InputError, list[Path]]](), set[Path]()
        # The innermost come first, as a folder that only holds datasets lacks their class names.
        parts = [folder for folder in below if folder.is_relative_to(top)] or [top]
        for part in sorted(parts, reverse=True):
            for root in _roots(part):
                left = [path for path in below.get(part, [part]) if path not in settled]
                if not left or (labels := labels_of(root)) is None:
                    continue
                datasets.add(root)
                if isinstance(labels, InputError):
                    doubts.append((root, labels, left))
                    continue
                found.unread = found.unread or labels.unread
                for path in left:
                    if example := labels.examples.get(path.resolve()):
                        _require_no_fire(source, files[path], example)
                        found.examples[files[path]] = _with_split(example, labels.folder, top)
                    elif _is_mask(path, root):
                        masks.add(path)
                    elif not labels.unread:
                        continue
                    settled.add(path)
        holders = {folder for root in datasets for folder in root.parents}
        for root, doubt, left in doubts:
            if root not in holders and not settled.issuperset(left):
                raise _refusal(source, f"its labels may be of fire ({doubt.template.rstrip('.')})")
        if masks.issuperset(files):
            raise _refusal(source, "it holds only masks")
        found.files = [path for key, path in files.items() if key not in masks]
        homes = {each.folder for each in map(labels_of, datasets) if isinstance(each, _Labels)}
        inside = {files[path] for home in homes for path in below.get(home, ())}
        found.unlisted = inside - found.examples.keys()
        return found

    @classmethod
    def _described(cls, source: Path) -> "FireFree":
        """The images that a COCO file, or a YOLO dataset's YAML or .data file, lists."""
        dataset = Dataset.open(source, FIRE_OPTIONAL)
        examples = {example.image: example for example in dataset.examples.values()}
        _refuse_ours(source, _by_folder(path.resolve() for path in examples))
        for path, example in examples.items():
            _require_no_fire(source, path, example)
        return cls(dataset.folder, sorted(examples), examples)


@dataclass(frozen=True)
class _Labels:
    folder: Path
    examples: Mapping[Path, Example]  # by image
    unread: InputError | None = None


def _by_folder(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each file under every folder above it."""
    below = defaultdict(list)
    for path in paths:
        for folder in path.parents:
            below[folder].append(path)
    return dict(below)


def _with_split(example: Example, folder: Path, top: Path) -> Example:
    """Roboflow makes each split's folder a dataset of its own."""
    split = SPLIT_NAMES.get(folder.name.casefold()) if top in folder.parents else None
    return replace(example, split=example.split or split)


def _refusal(source: Path, reason: str) -> InputError:
    return InputError(
        f"{source} cannot serve as backgrounds: {reason}. Give a folder of fire-free pictures."
    )


def _refuse_ours(source: Path, below: Mapping[Path, list[Path]]) -> None:
    for folder, paths in below.items():
        for kind in (each for each in _OURS if each.marks(folder)):
            ours = kind.pattern({})
            for path in paths:
                if ours.fullmatch(path.relative_to(folder).as_posix()):
                    made = kind.name.replace("-", "'s ")
                    raise _refusal(source, f"{path} belongs to {made} of fire")


def _roots(part: Path) -> Iterator[Path]:
    """The folders whose labels may be those of this file or folder, the outermost first.

    Looking through a folder takes long, so one above must show signs of being a dataset.
    """
    for step in reversed([part, *part.parents][:_DEEPEST]):
        if step.is_file():
            named = step.parent.iterdir()
            kin = any(p != step and p.stem.startswith(step.stem) and _is_label(p) for p in named)
            if kin or _is_described(step.parent):
                yield step.parent
        elif _is_part(step.name) and _is_described(step.parent):
            yield step.parent
    if part.is_dir():
        yield part


def _is_part(name: str) -> bool:
    return bool(
        named_split(name) or _PICTURE_FOLDER.fullmatch(name) or _LABEL_FOLDER.fullmatch(name)
    )


def _is_described(folder: Path) -> bool:
    return any(
        _LABEL_FOLDER.fullmatch(path.name) if path.is_dir() else _describes(path)
        for path in folder.glob("[!.]*")
    )


def _describes(path: Path) -> bool:
    sign = b"" if path.name.lower() == "classes.txt" else _SIGNS.get(path.suffix.lower())
    return sign is not None and os.access(path, os.R_OK) and sign in path.read_bytes()


def _labels_of(root: Path) -> _Labels | InputError | None:
    """A dataset's labels, or why it is unknown whether they are of fire, or None if it has none."""
    if not is_dataset(root):
        return None
    try:
        dataset = Dataset.open(root, FIRE_OPTIONAL, unmasked=True)
    except InputError as error:
        if _names_no_fire(root):
            return _Labels(root, {}, error)
        if root.is_file():
            return error
        files = visible_files(root)
        described = [path for path in files if _describes(path) and is_dataset(path)]
        # Masks name no class, but the same labels in another format beside them do.
        if described and all(map(_names_no_fire, described)):
            only = _labels_of(described[0]) if len(described) == 1 else None
            if isinstance(only, _Labels):
                return replace(only, folder=root)
            return _Labels(root, {}, error)
        return error if any(_is_label(p) or _is_mask(p, root) for p in files) else None
    examples = {example.image.resolve(): example for example in dataset.examples.values()}
    return _Labels(dataset.folder.resolve(), examples)


def _names_no_fire(source: Path) -> bool:
    """Whether its classes are all other things. That can be known even if images are missing."""
    try:
        Dataset.open(source, unmasked=True)
    except InputError as error:
        return isinstance(error, NoFireClassError)
    return False


def _is_label(path: Path) -> bool:
    return path.suffix.lower() in _LABEL_SUFFIXES or bool(_MASK_STEM.fullmatch(path.stem))


def _is_mask(path: Path, root: Path) -> bool:
    folders = path.parent.relative_to(root).parts
    return any(map(_LABEL_FOLDER.fullmatch, folders)) or bool(_MASK_STEM.fullmatch(path.stem))


def _require_no_fire(source: Path, path: Path, example: Example) -> None:
    if example.label and FIRE in example.classes.names:
        with opened(example.image, header_only=True) as image:
            if example.label.read(image.size).fires:
                raise _refusal(source, f"{path} is labelled as fire")
