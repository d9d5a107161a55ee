"""A flame in a scene: what a .blend stores about it, and the files that are made from that.

Imports are late: baking runs without bpy, and Blender starts without Numba.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from synth_backend.flames.sources import Source, Surface, shaped_source
from synth_backend.flames.spec import SOLVER_VERSION, FlameSpec
from synth_backend.progress import Progress, console_progress
from synth_backend.storage.files import parse_versioned
from synth_backend.storage.hashes import content_hash

_KEY, _FORMAT, _VERSION = "flamesynth", "flamesynth-scene-flame", 1
_DETAIL = (384, 384)  # the picture size at which a baked flame is sharp


@dataclass(frozen=True)
class SceneFlame:
    """All that is needed to simulate a scene's flame again."""

    spec: FlameSpec
    grid: int
    frames: int
    surface: Surface | None = None

    @classmethod
    def parse(cls, text: str) -> "SceneFlame":
        stored = parse_versioned(text, Path("this .blend"), _FORMAT, _VERSION)
        surface = stored["surface"] and Surface(np.array(stored["surface"]), stored["diameter"])
        return cls(FlameSpec().updated(stored["spec"]), stored["grid"], stored["frames"], surface)

    @classmethod
    def of(cls, item: Any) -> "SceneFlame":
        return cls.parse(item.data[_KEY])

    def text(self) -> str:
        stored: dict[str, Any] = {"format": _FORMAT, "version": _VERSION, "spec": asdict(self.spec)}
        stored |= {"grid": self.grid, "frames": self.frames, "surface": None}
        if self.surface:
            points = self.surface.points.round(5).tolist()
            stored |= {"surface": points, "diameter": self.surface.diameter}
        return json.dumps(stored)

    @property
    def source(self) -> Source:
        return self.surface.source(self.spec) if self.surface else shaped_source(self.spec)

    def files(self, cache: Path) -> list[Path]:
        """Its OpenVDB sequence, in a folder named by its content."""
        folder = cache / content_hash(f"{SOLVER_VERSION} {self.text()}".encode())
        return [folder / f"flame_{frame:05d}.vdb" for frame in range(1, self.frames + 1)]

    def baked(self, cache: Path) -> bool:
        return all(path.exists() for path in self.files(cache))

    def bake(self, cache: Path, progress: Progress = console_progress) -> None:
        from synth_backend.flames.fire import Fire
        from synth_backend.flames.vdb import write_vdb

        if self.baked(cache):
            return
        fire = Fire(self.spec, self.grid, _DETAIL, self.source)
        volumes = progress(fire.volumes(self.frames), self.frames, "frame")
        for volume, path in zip(volumes, self.files(cache), strict=True):
            write_vdb(path, volume, *fire.domain.voxel_layout(volume.refinement))

    def volume(self, cache: Path, brightness: float, start: int) -> Any:
        """New volume data that plays the baked files from the frame `start`."""
        from synth_backend.flames.radiance import Radiance

        from .material import new_volume

        data = new_volume(Radiance.of(self.spec), self.source.flame_height, brightness)
        data[_KEY] = self.text()
        data.filepath = str(self.files(cache)[0])
        data.is_sequence, data.frame_start, data.frame_duration = True, start, self.frames
        data.sequence_mode = "EXTEND" if self.spec.growth else "REPEAT"
        return data


def is_flame(item: Any) -> bool:
    return item is not None and item.type == "VOLUME" and _KEY in item.data
