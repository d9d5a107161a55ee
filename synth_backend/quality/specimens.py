"""What the report keeps of each picture: a thumbnail, a crop of its flame, and measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..datasets.example import Example
from ..datasets.formats.masks import MaskFile
from ..datasets.labelled import Dataset
from ..datasets.sheets import LABEL, fitted, outlined
from ..flames.clip import CLIP_FILE
from ..flames.layers import bounding_box
from ..flames.library import read_library
from ..parallel import threaded_map
from ..provenance import RealFire, inherited
from ..resizing import resized, resized_mask, size_of

CROP = 224  # pixels
THUMBNAIL = (280, 210)
_CONTEXT = 1.4  # a crop's side over the flame's longer side


@dataclass(frozen=True)
class Flame:
    """The measurements of the random background pasting paper, and the flame close up."""

    size: float  # Eq. 5: share of the image
    intensity: float  # Eq. 6: mean grey level
    hue: float  # Eq. 7: mean hue in degrees, from -180 to 180 so that reds do not average to cyan
    crop: np.ndarray  # (CROP, CROP, 3) uint8 sRGB
    side: int  # of the crop in the original, in pixels


@dataclass(frozen=True)
class Specimen:
    name: str
    thumbnail: np.ndarray  # with the mask outlined
    flame: Flame | None


@dataclass(frozen=True)
class Suspect:
    """A background in which a model finds flame."""

    name: str
    score: float
    area: float  # share of the picture
    thumbnail: np.ndarray | None


@dataclass(frozen=True)
class Screening:
    examined: int
    suspects: Sequence[Suspect]
    pictures_only: bool  # the source has no labels, so there is nothing else to report


@dataclass(frozen=True)
class Collection:
    """A random sample of a library's frames or a dataset's images."""

    name: str
    total: int
    real_fire: RealFire
    specimens: Sequence[Specimen]

    @classmethod
    def sample(
        cls, folder: Path, most: int, rng: np.random.Generator, fire_class: Sequence[str]
    ) -> "Collection":
        examples, real_fire = _examples(folder, fire_class)
        names = list(examples)
        chosen = [names[index] for index in rng.permutation(len(names))[:most]]
        specimens = list(threaded_map(lambda name: _examine(name, examples[name]), chosen))
        return cls(folder.resolve().name, len(names), real_fire, specimens)

    @property
    def flames(self) -> list[Flame]:
        return [specimen.flame for specimen in self.specimens if specimen.flame]


def measure(image: np.ndarray, mask: np.ndarray) -> Flame | None:
    """The flame under an (H, W) bool mask in an (H, W, 3) uint8 sRGB image, if there is one."""
    box = bounding_box(mask)
    if box is None:
        return None
    pixels = image[mask][None].astype(np.float32)
    hue = (cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)[..., 0] + 180) % 360 - 180
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    left, top, right, bottom = box
    side = min(max(round(_CONTEXT * max(right - left, bottom - top)), 32), *mask.shape)
    x = min(max((left + right - side) // 2, 0), mask.shape[1] - side)
    y = min(max((top + bottom - side) // 2, 0), mask.shape[0] - side)
    crop = resized(image[y : y + side, x : x + side], (CROP, CROP))
    return Flame(float(mask.mean()), float(grey.mean()), float(hue.mean()), crop.copy(), side)


def _examine(name: str, example: Example) -> Specimen:
    image, label = example.outlined()
    mask = resized_mask(label.mask, size_of(image))
    return Specimen(name, outlined(fitted(image, THUMBNAIL), mask, LABEL), measure(image, mask))


def _examples(folder: Path, fire_class: Sequence[str]) -> tuple[dict[str, Example], RealFire]:
    if folder.is_file() or not any(folder.rglob(CLIP_FILE)):
        dataset = Dataset.open(folder, fire_class)
        return dataset.examples, dataset.real_fire
    clips = read_library(folder)
    examples = {
        f"{clip.folder.relative_to(folder).as_posix()}/{frame:05d}": Example(
            clip.folder / "frames" / f"{frame:05d}.png",
            MaskFile(clip.mask_path(frame)),
        )
        for clip in clips
        for frame in range(len(clip.boxes))
    }
    return examples, inherited(clip.real_fire for clip in clips)
