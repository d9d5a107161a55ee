"""The pictures that flames go on: images and videos' frames, known by their content."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..cache import ArrayCache
from ..errors import InputError
from ..parallel import threaded_map
from ..storage.hashes import file_hash
from ..storage.videos import Video, is_video
from .annotation import Instance, Size
from .background_labels import BackgroundLabels, labelled_files, own_splits
from .fire_free import FireFree
from .images import read_image
from .scenes import survey
from .splits import (
    TRAIN,
    Fingerprint,
    fingerprint,
    held_out,
    joined,
    near_duplicate_groups,
    source_file,
)

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_CACHE = 200 << 20  # bytes
_MOST_FRAMES = 500  # of a video that is one file among others
_PROBES = 5  # frames by which a video is compared with other files


class Frame(NamedTuple):
    video: Video
    number: int


@dataclass(frozen=True)
class Backgrounds:
    """An index of backgrounds."""

    folder: Path  # that their names count from
    places: dict[str, Path | Frame]  # by id
    groups: dict[str, str]  # by id, if it decodes: shared by one scene, and by a video's frames
    fingerprints: dict[str, Fingerprint]  # by id: of each image, and of a few frames of each video
    held: set[str]  # the ids of the files that are not to be trained on
    held_by_scene: bool  # whether near-duplicates alone would have held out others
    video: Video | None = None  # if there is no other file
    splits: dict[str, str] = field(default_factory=dict)  # by file id, if their dataset has its own
    labels: BackgroundLabels | None = None
    cache: ArrayCache = field(default_factory=lambda: ArrayCache(_CACHE))

    @classmethod
    def scan(cls, source: Path, labelled: bool = False) -> "Backgrounds":
        """Hash every file. Ones that cannot be decoded are named in a warning.

        With `labelled`, they keep any labels that they have.
        """
        found = FireFree.find(source)
        files = labelled_files(found) if labelled else found.files
        named = list(zip(threaded_map(file_hash, files), files, strict=True))
        images = [(key, path) for key, path in named if not is_video(path)]
        places: dict[str, Path | Frame] = dict(images)
        seen = survey(images)
        prints, links, problems = seen.fingerprints, seen.links, [*seen.problems.values()]
        for key, path in named:
            if is_video(path):
                try:
                    frames, probes = _scan_video(key, path, whole=len(files) == 1)
                except InputError as error:
                    problems.append(error)
                    continue
                places |= frames
                prints |= probes
                links += pairwise(probes)
        if not prints:
            raise problems[0]
        for problem in problems:
            log.warning("Skipped: %s", problem)
        if problems:
            log.warning("%d of %d backgrounds were skipped.", len(problems), len(files))
        alike = near_duplicate_groups(prints)
        scenes = {source_file(key): group for key, group in joined(alike, links).items()}
        places, held = dict(sorted(places.items())), held_out(scenes)
        groups = {key: scenes[file] for key in places if (file := source_file(key)) in scenes}
        first = next(iter(places.values()))
        video = first.video if isinstance(first, Frame) and len(files) == 1 else None
        by_scene = not video and held != held_out(alike)
        examples = [
            (k, found.examples[p]) for k, p in images if p in found.examples and k in prints
        ]
        if not any(example.others for _, example in examples):
            return cls(found.folder, places, groups, prints, held, by_scene, video)
        splits = own_splits(examples, scenes)
        if not labelled and TRAIN not in splits.values():  # one split was given, to train on
            splits = {}
        if splits:
            held = {key for key, split in splits.items() if split != TRAIN}
        labels = BackgroundLabels.read(examples) if labelled else None
        return cls(found.folder, places, groups, prints, held, by_scene, video, splits, labels)

    @property
    def classes(self) -> tuple[str, ...]:
        """Of the things that the pictures have labels for."""
        return self.labels.classes.names if self.labels else ()

    @property
    def homes(self) -> set[Path]:
        """The folders that hold the pictures."""
        return {place.parent for place in self.places.values() if isinstance(place, Path)}

    @property
    def ids(self) -> list[str]:
        return list(self.places)

    def sharing_a_scene(self, files: set[str]) -> set[str]:
        """The ids of the files that are in a group with one of these."""
        touched = {group for key, group in self.groups.items() if source_file(key) in files}
        return {source_file(key) for key, group in self.groups.items() if group in touched}

    def read(self, key: str, shortest: int | None = None) -> np.ndarray:
        """(H, W, 3) uint8 sRGB. A JPEG may come smaller, with sides of at least `shortest`."""
        if held := self.cache.get((key, shortest)):
            return held[0].copy()
        place = self.places[key]
        if isinstance(place, Frame):
            picture = place.video.frame(place.number)
        else:
            picture = read_image(place, shortest)
        if len(self.places) * picture.nbytes < 4 * _CACHE:  # or else it would hardly ever be hit
            self.cache.put((key, shortest), picture.copy())
        return picture

    def objects(self, key: str, size: Size) -> Sequence[Instance]:
        """The labelled things in a picture, when it is shown whole at this size."""
        return self.labels.objects(key, size) if self.labels else ()

    def name(self, key: str) -> str:
        """Where the picture is, for people to read."""
        place = self.places[key]
        path = place.video.path if isinstance(place, Frame) else place
        name = Path(os.path.relpath(path, self.folder)).as_posix()
        return f"{name}#{place.number}" if isinstance(place, Frame) else name


def by_file(keys: Iterable[str]) -> list[list[str]]:
    """Each file's ids. Draw a file and then one of those, or a long video drowns out the rest."""
    files = defaultdict(list)
    for key in keys:
        files[source_file(key)].append(key)
    return list(files.values())


def spaced(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Evenly spaced ones, from the middle of each stretch: a video may start and end in black."""
    step = math.ceil(len(items) / most)
    return items[step // 2 :: step]


def _scan_video(
    key: str, path: Path, whole: bool
) -> tuple[dict[str, Frame], dict[str, Fingerprint]]:
    """The frames to use, and the fingerprints of a few, by id."""
    video = Video.open(path)
    numbers = range(len(video.times))
    used = numbers if whole else spaced(numbers, _MOST_FRAMES)
    frames = {f"{key}-{number:07d}": Frame(video, number) for number in used}
    probes = spaced([*frames], _PROBES)
    return frames, {each: fingerprint(video.frame(frames[each].number)) for each in probes}
