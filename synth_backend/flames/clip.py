"""One clip's folder: writing it from layers, and reading its description."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..provenance import RealFire
from ..resizing import size_of
from ..storage.files import read_versioned, write_json
from ..storage.hashes import content_hash
from ..storage.images import write_image, write_mask
from ..storage.videos import video_writer
from .layers import SMOKY, VISIBLE, Box, bounding_box, brightest, on_solid, write_layers
from .spec import FlameSpec

CLIP_FILE, CLIP_FORMAT, CLIP_VERSION = "clip.json", "flamesynth-clip", 1
CLIP_FILES = r"(clip\.json|video\.mp4|(frames|masks)/\d{5}\.png|layers/\d{5}\.exr)"


@dataclass(frozen=True)
class Clip:
    """What clip.json says. Positions are pixels from the frame's top left corner."""

    folder: Path
    id: str  # a hash of the layers
    real_fire: RealFire
    spec: FlameSpec | None  # imported footage has none
    made_by: dict[str, Any]
    frame_rate: float
    size: tuple[int, int]
    base: tuple[float, float]  # where the flame stands
    height: float  # of the developed flame
    level: float  # the flame's typical emission
    smoke: float  # the area of smoke over the area of flame
    boxes: tuple[Box | None, ...]  # around each frame's flame

    @classmethod
    def read(cls, folder: Path) -> "Clip":
        path = folder / CLIP_FILE
        stored = read_versioned(path, CLIP_FORMAT, CLIP_VERSION)
        del stored["format"], stored["version"]
        try:
            stored["spec"] = stored["spec"] and FlameSpec().updated(stored["spec"])
            stored["boxes"] = tuple(box and tuple(box) for box in stored["boxes"])
            stored["size"], stored["base"] = tuple(stored["size"]), tuple(stored["base"])
            return cls(folder, **stored)
        except (KeyError, TypeError, InputError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

    @property
    def wild(self) -> bool:
        """Whether it is a turbulent, sooty fire, and not the tame flame of a candle or a burner."""
        return not self.spec or (self.spec.turbulence > 0.3 and self.spec.premixing < 0.5)

    @cached_property
    def developed_frames(self) -> list[int]:
        """The frames in which the flame is not a mere spark of itself."""
        return [n for n, box in enumerate(self.boxes) if box and box[3] - box[1] >= self.height / 2]

    def thinned(self, most: int) -> "Clip":
        """With no more than this many developed frames, evenly spaced."""
        used = set(self.developed_frames[:: math.ceil(len(self.developed_frames) / most)])
        return replace(
            self, boxes=tuple(b if n in used else None for n, b in enumerate(self.boxes))
        )

    def mask_path(self, frame: int) -> Path:
        return self.folder / "masks" / f"{frame:05d}.png"

    def layers_path(self, frame: int) -> Path:
        return self.folder / "layers" / f"{frame:05d}.exr"


@dataclass(frozen=True)
class ClipSource:
    """What is known of a clip before its frames are."""

    frame_rate: float
    background: str
    real_fire: RealFire
    spec: FlameSpec | None
    made_by: dict[str, Any]


def write_clip(folder: Path, frames: Iterable[np.ndarray], source: ClipSource) -> None:
    """Store (H, W, 4) layers as a clip. clip.json comes last: without it a clip is unfinished."""
    hashes, boxes, levels, smoke = [], [], [], 0
    burning = np.zeros((), np.float32)  # per pixel: the number of frames in which it is flame
    with video_writer(folder / "video.mp4", source.frame_rate) as add_frame:
        for index, layers in enumerate(frames):
            peak, picture = brightest(layers), on_solid(layers, source.background)
            mask = peak > VISIBLE
            hashes.append(
                content_hash(write_layers(folder / "layers" / f"{index:05d}.exr", layers))
            )
            write_image(folder / "frames" / f"{index:05d}.png", picture)
            write_mask(folder / "masks" / f"{index:05d}.png", mask)
            add_frame(picture)
            boxes.append(bounding_box(mask))
            burning = burning + mask
            smoke += np.count_nonzero((layers[..., 3] > SMOKY) & ~mask)
            if boxes[-1]:
                levels.append(np.median(peak[mask][::4]))
    base, height = _stance(burning, [box for box in boxes if box])
    clip = Clip(
        folder=folder,
        id=content_hash("".join(hashes).encode()),
        real_fire=source.real_fire,
        spec=source.spec,
        made_by={**source.made_by, "background": source.background},
        frame_rate=source.frame_rate,
        size=size_of(burning),
        base=base,
        height=height,
        level=round(float(np.median(levels)), 4) if levels else 0.0,
        smoke=round(smoke / max(float(burning.sum(dtype=np.float64)), 1), 4),
        boxes=tuple(boxes),
    )
    stored = {name: value for name, value in asdict(clip).items() if name != "folder"}
    write_json(folder / CLIP_FILE, {"format": CLIP_FORMAT, "version": CLIP_VERSION, **stored})


def _stance(burning: np.ndarray, boxes: list[Box]) -> tuple[tuple[float, float], float]:
    """The middle of the flame's foot, and the flame's usual height in the clip's later half."""
    if not boxes:
        return (0.0, 0.0), 0.0
    _, top, _, bottom = np.median(boxes[len(boxes) // 2 :], axis=0)
    foot = burning[int(bottom - 0.2 * (bottom - top) - 1) :].sum(axis=0) + 1e-9
    middle = np.average(np.arange(len(foot)) + 0.5, weights=foot)
    return (round(float(middle), 1), float(bottom)), float(bottom - top)
