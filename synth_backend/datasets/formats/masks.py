"""Reading a mask as people save it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError, named
from ...resizing import resized_mask, size_of
from ...storage.hashes import file_hash
from ...storage.images import opened, read_values
from ..annotation import SMOKE, Annotation, Size, instances_in
from ..classes import is_fire, require_known

_MOST_CLASSES = 16  # more levels than this are a soft edge, not classes
_JPEG_RIPPLE = 32  # an all-background JPEG stays below this level
_CORE = np.ones((3, 3), np.uint8)
_ON = {"1", "255", "65535"}  # ways to write "yes", and not different classes


@dataclass(frozen=True)
class MaskFile:
    """A mask as a label. Our own datasets have instance numbers beside it."""

    path: Path
    fire_class: tuple[str, ...] = ()
    instances: Path | None = None
    chances: bool = False  # whether its levels are a probability
    joined: Path | None = None  # the mask of a second class that counts as flame
    other_values: tuple[str, ...] = ()  # that masks of its set hold, and that are not flame

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        if self.chances:
            return Annotation.of_mask(read_values(self.path).max(axis=2) > 127)
        mask = read_mask(self.path, self.fire_class)
        if self.joined:
            return Annotation.of_mask(mask | resized_mask(read_mask(self.joined), size_of(mask)))
        if self.instances:
            with opened(self.instances) as image:
                numbers = np.asarray(image)
            if np.array_equal(numbers > 0, mask):  # or else the mask has been edited since
                return Annotation.of_numbers(numbers)
        return Annotation.of_mask(mask)

    def digest(self) -> str:
        paths = filter(None, (self.path, self.joined))
        return "".join((*map(file_hash, paths), *self.fire_class))


@dataclass(frozen=True)
class SmokeMask:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        mask = read_mask(self.path)
        return Annotation(size_of(mask), instances_in(mask, SMOKE))

    def digest(self) -> str:
        return file_hash(self.path)


@dataclass(frozen=True)
class OtherValues:
    """The classes in a mask that are not flame. Each is named by its value."""

    path: Path
    values: tuple[str, ...]

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: Size) -> Annotation:
        _, classes = _classes(self.path)
        parts = (instances_in(classes[name], name) for name in self.values if name in classes)
        return Annotation(size_of(classes[""]), [each for part in parts for each in part])

    def digest(self) -> str:
        return ""  # the file is flame's label too


def read_mask(path: Path, fire_class: Collection[str] = ()) -> np.ndarray:
    """(H, W) bool from a 0/1, 0/255, palette, colour, transparent, soft-edged or JPEG mask.

    `fire_class` names flame's values, as `2` or `255,0,0`, in a mask of several classes.
    """
    _, classes = _classes(path)
    if fire_class:
        chosen = _spelled(fire_class)
        return np.logical_or.reduce([m for n, m in classes.items() if not n or n in chosen])
    if len(classes) > 2:
        raise _ambiguous(f"{path} holds", filter(None, classes))
    return [*classes.values()][-1]


def mask_files(
    paths: Mapping[str, Path],
    fire_class: Collection[str],
    predicted: bool = False,
    elsewhere: Collection[str] = (),
) -> dict[str, MaskFile]:
    """A set of masks, all read alike. `predicted` ones may be probabilities.

    Masks that each hold one value, but not the same one, are refused: some may be smoke's.
    `elsewhere` are the values of `fire_class` that the source keeps in other files.
    """
    found: dict[str, dict[str, Path]] = {}
    for path in paths.values():
        kind, classes = _classes(path)
        for name in filter(None, classes):
            found.setdefault(kind, {}).setdefault(name, path)
    if predicted and "graded" in found:
        return {name: MaskFile(path, chances=True) for name, path in paths.items()}
    every = {name for names in found.values() for name in names}
    chosen = tuple(value for value in fire_class if _spelled([value]) <= every)
    plain = every <= _ON
    yes = {value for value in fire_class if plain and (value in _ON or is_fire(value))}
    held = f"no mask holds it; they hold {' and '.join(sorted(every)) or 'nothing'}"
    require_known(fire_class, {*chosen, *yes, *elsewhere}, plain, held)
    for names in () if chosen else found.values():
        holders = [*dict.fromkeys(map(str, names.values()))]
        if len(names) > 1 and (len(holders) < len(names) or not names.keys() <= _ON):
            raise _ambiguous(" and ".join(holders) + (" hold" if holders[1:] else " holds"), names)
    rest = tuple(sorted(every - _spelled(chosen))) if chosen else ()
    return {name: MaskFile(path, chosen, other_values=rest) for name, path in paths.items()}


def _ambiguous(subject: str, names: Iterable[str]) -> InputError:
    return InputError(
        f"{subject} more than one foreground value ({' and '.join(names)}); "
        f"choose flame's with {named('fire_class')}."
    )


def _spelled(fire_class: Collection[str]) -> set[str]:
    return {name.replace(" ", "").strip("()[]") for name in fire_class}


def _classes(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    """The kind of mask, and each foreground value's pixels, after an empty mask under ""."""
    with opened(path) as image:
        (kind, values), lossy = _values(image), image.format in ("JPEG", "MPO")
    if values.ndim == 3 and (values[..., 1:] == values[..., :1]).all():
        kind, values = "grey", values[..., 0]
    level = values.max(axis=2) if values.ndim == 3 else values
    peak, classes = float(level.max()), {"": np.zeros(level.shape, bool)}
    if lossy and 0 < peak < _JPEG_RIPPLE:
        raise InputError(f"{path} is a JPEG mask too faint to read; save masks as PNG.")
    if not peak:
        return kind, classes
    marked = values[level > 0]
    if not lossy and (marked == marked[0]).all():
        return kind, classes | {_name(marked[0]): level > 0}
    if not lossy and len(distinct := np.unique(marked, axis=0)) <= _MOST_CLASSES:
        same = (values == each for each in distinct)
        masks = (mask.all(axis=2) if mask.ndim == 3 else mask for mask in same)
        return kind, classes | dict(zip(map(_name, distinct), masks, strict=True))
    kind = "graded" if values.ndim == 2 else "soft"
    return kind, classes | _soft_classes(values, np.asarray(level > peak / 2))


def _soft_classes(values: np.ndarray, marked: np.ndarray) -> dict[str, np.ndarray]:
    """The colours of a JPEG or anti-aliased mask, told apart by which channels are on."""
    if values.ndim == 2:
        return {"255": marked}
    on = values > values.max(axis=2, keepdims=True) / 2
    code = np.where(marked, on @ np.array([4, 2, 1]), 0)
    masks = {bits: code == bits for bits in np.unique(code[marked]).tolist()}
    # Where colours blend along an edge there is no solid patch of the blend.
    solid = [
        b for b, mask in masks.items() if cv2.erode(mask.view(np.uint8), _CORE, iterations=2).any()
    ]
    solid = solid or [max(masks, key=lambda bits: masks[bits].sum())]
    names = {b: _name(255 * ((b & np.array([4, 2, 1])) > 0)) if b < 7 else "255" for b in solid}
    return {name: masks[bits] if len(solid) > 1 else marked for bits, name in names.items()}


def _name(value: np.ndarray) -> str:
    return ",".join(map(str, np.ceil(np.atleast_1d(value)).astype(int).tolist()))


def _values(image: Image.Image) -> tuple[str, np.ndarray]:
    """(H, W) or (H, W, 3) values, with 0 for the background."""
    if image.mode == "P" and not image.has_transparency_data:
        indices, shown = np.asarray(image), np.asarray(image.convert("RGB")).any(axis=2)
        # Index 0 is the background, unless another index is the black one.
        if shown.all() or not shown[indices == 0].any():
            return "palette", indices
        return "colour", np.asarray(image.convert("RGB"))
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        if rgba[..., 3].min() < 255 and not rgba[..., :3][rgba[..., 3] > 0].any():
            return "grey", rgba[..., 3]
        return "colour", rgba[..., :3] * (rgba[..., 3:] > 127)
    if len(image.getbands()) > 1:
        return "colour", np.asarray(image.convert("RGB"))
    return "grey", np.asarray(image)
