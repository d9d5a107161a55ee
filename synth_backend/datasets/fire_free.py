"""Finding the files that may serve as backgrounds, and refusing those that are labelled as fire."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from ..errors import InputError
from ..storage.files import visible_files
from ..storage.images import opened
from ..storage.media import media_files
from ..storage.output import OutputFormat
from .example import Example, NoFireClassError, named_split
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


def fire_free_files(source: Path) -> list[Path]:
    """The images and videos in `source`, less masks. Fire that has no label cannot be known.

    A dataset counts whether `source` is it, holds it or is a part of it.
    """
    top = source.resolve()
    files = {top / path.relative_to(source): path for path in media_files(source)}
    below = defaultdict(list)
    for path in files:
        for folder in path.parents:
            below[folder].append(path)
    _refuse_ours(source, below)

    examples_of, settled, masks = cache(_examples_of), set[Path](), set[Path]()
    doubts, datasets = list[tuple[Path, InputError, list[Path]]](), set[Path]()
    # The innermost come first, since a folder that only holds datasets lacks their class names.
    parts = [folder for folder in below if folder.is_relative_to(top)] or [top]
    for part in sorted(parts, reverse=True):
        for root in _roots(part):
            left = [path for path in below.get(part, [part]) if path not in settled]
            if not left or (found := examples_of(root)) is None:
                continue
            datasets.add(root)
            if isinstance(found, NoFireClassError):
                found = {path.resolve(): Example(path) for path in left if not _is_mask(path, root)}
            if isinstance(found, InputError):
                doubts.append((root, found, left))
                continue
            for path in left:
                example = found.get(path.resolve())
                if example and _shows_fire(example):
                    raise _refusal(source, f"{files[path]} is labelled as fire")
                if not example and _is_mask(path, root):
                    masks.add(path)
                if example or path in masks:
                    settled.add(path)
    holders = {folder for root in datasets for folder in root.parents}
    for root, doubt, left in doubts:
        if root not in holders and not settled.issuperset(left):
            raise _refusal(source, f"its labels may be of fire ({str(doubt).rstrip('.')})")
    if masks.issuperset(files):
        raise _refusal(source, "it holds only masks")
    return [path for key, path in files.items() if key not in masks]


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


def _examples_of(root: Path) -> dict[Path, Example] | InputError | None:
    """A dataset's examples by image, or why it cannot be read, or None if it has no labels."""
    if not is_dataset(root):
        return None
    try:
        examples = Dataset.open(root, unmasked=True).examples.values()
    except InputError as error:
        if root.is_file() or isinstance(error, NoFireClassError):
            return error
        files = visible_files(root)
        # Masks name no class, but the same labels in another format beside them do.
        named = [_examples_of(path) for path in files if _describes(path) and is_dataset(path)]
        if named and all(isinstance(each, NoFireClassError) for each in named):
            return named[0]
        return error if any(_is_label(p) or _is_mask(p, root) for p in files) else None
    return {example.image.resolve(): example for example in examples}


def _is_label(path: Path) -> bool:
    return path.suffix.lower() in _LABEL_SUFFIXES or bool(_MASK_STEM.fullmatch(path.stem))


def _is_mask(path: Path, root: Path) -> bool:
    folders = path.parent.relative_to(root).parts
    return any(map(_LABEL_FOLDER.fullmatch, folders)) or bool(_MASK_STEM.fullmatch(path.stem))


def _shows_fire(example: Example) -> bool:
    if not example.label:
        return False
    with opened(example.image, header_only=True) as image:
        return bool(example.label.read(image.size).fires)
