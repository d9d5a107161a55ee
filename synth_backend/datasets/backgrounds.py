"""The pictures that flames go on: a folder, one image or a video, known by their content."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..cache import ArrayCache
from ..errors import InputError
from ..parallel import threaded_map
from .files import file_hash
from .images import UndecodableError, image_files, read_image
from .splits import fingerprint, near_duplicate_groups
from .videos import Video, is_video

log = logging.getLogger(__name__)

_CACHE = 200 << 20  # bytes


@dataclass(frozen=True)
class Backgrounds:
    """An index of backgrounds."""

    source: Path
    places: dict[str, Path | int]  # by id: the file, or the video's frame
    groups: dict[str, str]  # by id: shared by near-duplicates, and by all frames of a video
    video: Video | None = None
    _decoded: ArrayCache = field(default_factory=lambda: ArrayCache(_CACHE))

    @classmethod
    def scan(cls, source: Path) -> "Backgrounds":
        """Hash every picture. Ones that cannot be decoded are named in a warning."""
        if is_video(source):
            video, name = Video.open(source), file_hash(source)
            frames: dict[str, Path | int] = {f"{name}-{n:07d}": n for n in range(len(video.times))}
            return cls(source, frames, dict.fromkeys(frames, name), video)
        files = image_files(source)
        scanned = list(threaded_map(_scan_file, files))
        prints = {key: found for key, found in scanned if not isinstance(found, str)}
        problems = [found for _, found in scanned if isinstance(found, str)]
        if not prints:
            raise InputError(problems[0])
        for problem in problems:
            log.warning("Skipped: %s", problem)
        if problems:
            log.warning("%d of %d backgrounds were skipped.", len(problems), len(files))
        places = {key: path for (key, _), path in zip(scanned, files, strict=True)}
        return cls(source, dict(sorted(places.items())), near_duplicate_groups(prints))

    @property
    def ids(self) -> list[str]:
        return list(self.places)

    def files(self) -> list[Path]:
        """The image files that can be decoded."""
        if self.video:
            raise InputError(
                f"{self.source} is a video; without --flames, give a folder of images."
            )
        return [Path(str(self.places[key])) for key in self.groups]

    def read(self, key: str, shortest: int | None = None) -> np.ndarray:
        """(H, W, 3) uint8 sRGB. A JPEG may come smaller, with sides of at least `shortest`."""
        if held := self._decoded.get((key, shortest)):
            return held[0].copy()
        place = self.places[key]
        if isinstance(place, Path):
            picture = read_image(place, shortest)
        else:
            assert self.video
            picture = self.video.frame(place)
        if len(self.places) * picture.nbytes < 4 * _CACHE:  # or else it would hardly ever be hit
            self._decoded.put((key, shortest), picture.copy())
        return picture

    def name(self, key: str) -> str:
        """Where the picture is, for people to read."""
        place = self.places[key]
        if isinstance(place, int):
            return f"{self.source.name}#{place}"
        return place.name if place == self.source else place.relative_to(self.source).as_posix()


def _scan_file(path: Path) -> tuple[str, tuple[int, int] | str]:
    """The file's id, and its fingerprint or else what is wrong with it."""
    try:
        return file_hash(path), fingerprint(read_image(path, 64))
    except UndecodableError as error:
        return file_hash(path), str(error)
