"""Reading a dataset: any folder with images/ and masks/."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..provenance import RealFire
from .images import named_images, read_image
from .masks import read_mask
from .writing import DATASET, MANIFEST

_MASK_SUFFIXES = ("", "_mask", "_gt")


@dataclass(frozen=True)
class Example:
    """An image and its mask. Without a mask it is known to hold no fire."""

    image: Path
    mask: Path | None
    split: str | None = None  # the manifest's, if there is one
    sources: tuple[str, ...] = ()  # ids of the background and flames that it was made from

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The (H, W, 3) uint8 sRGB image, and the bool mask at the label's own resolution."""
        image = read_image(self.image)
        if self.mask is None:
            return image, np.zeros(image.shape[:2], bool)
        mask = read_mask(self.mask)
        (height, width, _), (mask_height, mask_width) = image.shape, mask.shape
        if abs(width / height * mask_height / mask_width - 1) > 0.02:
            raise InputError(
                f"{self.mask} is {mask_width}x{mask_height} but its image, upright, is "
                f"{width}x{height}; give the mask the image's shape."
            )
        return image, mask


@dataclass(frozen=True)
class Dataset:
    folder: Path
    examples: dict[str, Example]  # by relative path without the suffix
    real_fire: RealFire
    synthetic: bool

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        if not ((folder / "images").is_dir() and (folder / "masks").is_dir()):
            raise InputError(f"{folder} is not a dataset: it needs images/ and masks/ folders.")
        ours = DATASET.marks(folder)
        real_fire: RealFire = (
            DATASET.read(folder).get("real_fire", "unknown") if ours else "unknown"
        )
        manifest = _read_manifest(folder) if ours else {}
        masks, examples = named_images(folder / "masks"), {}
        for name, image in named_images(folder / "images").items():
            if name.endswith(image.name):
                raise InputError(f"{image} shares its stem with another image; rename one.")
            mask = next((masks[name + end] for end in _MASK_SUFFIXES if name + end in masks), None)
            if mask is None:
                raise InputError(f"{image} needs exactly one mask: {folder / 'masks' / name}.png.")
            examples[name] = Example(image, mask, *manifest.get(name, (None, ())))
        if real_fire == "none" and not examples.keys() <= manifest.keys():
            real_fire = "unknown"  # someone added pictures of their own
        return cls(folder, examples, real_fire, synthetic=ours)


def _read_manifest(folder: Path) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each sample's split and sources, by id."""
    path, rows = folder / MANIFEST, {}
    if not path.exists():
        raise InputError(f"{folder} is unfinished; run the command that made it again.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    row = json.loads(line)
                    rows[row["id"]] = (row["split"], tuple(row["sources"]))
            except (ValueError, KeyError, TypeError):
                raise InputError(f"line {number} of {path} is damaged.") from None
    return rows
