"""dataset.json: what one of our own datasets says of how it was made."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..provenance import RealFire
from ..storage.origins import origin
from ..storage.output import OutputFormat
from .annotation import Size
from .class_list import ClassList

PARTS = ("images", "masks", "instances", "smoke")  # a sample has a file in each


class Kind(Enum):
    """Where a dataset's pictures came from. `refine` keeps the kind of what `paste` wrote."""

    STILLS = "stills"  # from `paste`
    VIDEO = "video"  # from `paste_video`
    BLENDER_SCENE = "Blender scene"  # rendered by Cycles
    REFINED_PICTURES = "refined pictures"  # anyone's, lit by `refine`

    @classmethod
    def of(cls, job: Mapping[str, Any]) -> "Kind":
        """The file does not state its kind, so this is the one place that works it out."""
        if "compositor" in job:
            return cls.VIDEO if "video" in job else cls.STILLS
        return cls.REFINED_PICTURES if "refined" in job else cls.BLENDER_SCENE


DATASET = OutputFormat(
    "dataset.json",
    "flamesynth-dataset",
    1,
    lambda job: (
        rf"({'|'.join(PARTS)})/(?P<name>.+)\.(jpg|png)|chunks/\d{{7}}\.jsonl|manifest\.jsonl"
        + r"|video\.mp4" * (Kind.of(job) is Kind.VIDEO)
    ),
    lambda job: job.get("count", 0) * (2 if job.get("fire_free") else 1),  # a scene's twins
)


@dataclass(frozen=True)
class Timing:
    """A video's clock."""

    frame_rate: float
    ignite_at: float | None  # seconds
    growth: float  # seconds


@dataclass(frozen=True)
class PasteJob:
    """What it takes to render a pasted dataset's recipes again."""

    compositor: int  # its version
    seed: int
    blend: str
    size: Size | None
    keep_scene: bool
    config: Mapping[str, Any]
    occluder: str | None  # the mask's hash
    flames: tuple[str, ...]  # the clips' ids

    @classmethod
    def of(cls, job: Mapping[str, Any]) -> "PasteJob":
        return cls(
            compositor=job["compositor"],
            seed=job["seed"],
            blend=job["blend"],
            size=job["size"] and tuple(job["size"]),
            keep_scene=job["keep_scene"],
            config=job["config"],
            occluder=job["site"]["occluder"],
            flames=tuple(job["flames"]),
        )


@dataclass(frozen=True)
class DatasetRecord:
    folder: Path
    kind: Kind
    count: int  # of samples, when it was made
    real_fire: RealFire
    synthetic: bool
    refined: bool
    paste: PasteJob | None  # of stills and videos
    timing: Timing | None  # of a video
    recipe: Mapping[str, Any] | None  # of a video; each still has its own in the manifest
    object_classes: ClassList | None  # of the labels that its backgrounds had
    inputs: Mapping[str, str]  # paths from the folder
    job: Mapping[str, Any]  # as stored, for a job that carries on from this one

    @classmethod
    def read(cls, folder: Path) -> "DatasetRecord":
        stored = DATASET.read(folder)
        try:
            job = stored.get("job", {})
            kind, objects = Kind.of(job), job.get("objects")
            return cls(
                folder=folder,
                kind=kind,
                count=int(job.get("count", 0)),
                real_fire=stored.get("real_fire", "unknown"),
                synthetic=stored.get("synthetic", True),
                refined="refined" in job,
                paste=PasteJob.of(job) if kind in (Kind.STILLS, Kind.VIDEO) else None,
                timing=Timing(**job["video"]) if kind is Kind.VIDEO else None,
                recipe=stored.get("recipe"),
                object_classes=objects and ClassList.parse(objects),
                inputs=dict(stored.get("inputs", {})),
                job=job,
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{folder / DATASET.marker} is damaged; copy or make the dataset again."
            ) from None

    @property
    def lit(self) -> bool:
        """Whether its pictures have their firelight, which the plain blends leave out."""
        return self.refined or not self.paste or self.paste.blend == "physical"

    def origin(self, name: str, given: Path | str | None = None) -> Path:
        """The input called `name`: the one that is `given`, or else where it was."""
        return origin(self.folder, self.inputs, name, given)
