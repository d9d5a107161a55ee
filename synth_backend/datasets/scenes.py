"""Which pictures show one scene: near-duplicates, a tool's copies, and frames cut from a video."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import InputError
from ..parallel import threaded_map
from ..resizing import resized
from ..storage.decoding import UndecodableError
from ..storage.videos import VIDEO_SUFFIXES
from .example import SPLIT_NAMES
from .images import read_image
from .splits import Fingerprint, Link, fingerprint

_SIDE, _SHIFT = 48, 11  # pixels of a thumbnail, and how far the camera may have turned
_ALIKE = 0.5  # correlation of the edges; unrelated photographs stay under 0.4
_REACH = 3  # earlier frames that each is compared with, so that a flash does not end a scene
_SHORT = 0.25  # of all pictures: a longer series, taken whole, would not leave a fair split
_FILMED = 1 / 3  # of a short series: if this many follow on from another, all are one video

_COPY = re.compile(r"(.+?)((_(jpe?g|png|bmp|webp))?[._-]rf[._-][0-9a-z]{8,})+")  # Roboflow's
_NUMBERED = re.compile(r"(.*?)([0-9]{1,20})([^0-9]*)")
_CONTAINERS = "|".join(suffix[1:] for suffix in VIDEO_SUFFIXES)
# What comes before a frame's number, if it says which video: scene04_, dock_mp4-, dock/frame_.
_VIDEO = re.compile(
    r"((?<![a-z])(scene|video|vid|clip|seq|sequence|shot|take)[ _-]?[0-9]+"
    rf"|[._-]({_CONTAINERS}))[^a-z0-9]"
)
_FRAME = re.compile(r"frame[^a-z0-9]*$")
_TWO_NUMBERS = re.compile(r"[0-9][^/]*$")


class _Name(NamedTuple):
    """A file's name, taken apart. These sort into the order in which frames were filmed."""

    series: str  # the folder and the name, up to the number
    ending: str
    number: int  # -1 if there is none
    original: str  # if the file is one of a tool's copies, what they were made from

    @classmethod
    def of(cls, path: Path) -> "_Name":
        folders = (part.casefold() for part in path.parent.parts)
        folder = "/".join(part for part in folders if part not in SPLIT_NAMES)
        copy = _COPY.fullmatch(stem := path.stem.casefold())
        stem, original = (copy[1], f"{folder}/{copy[1]}") if copy else (stem, "")
        if numbered := _NUMBERED.fullmatch(stem):
            return cls(f"{folder}/{numbered[1]}", numbered[3], int(numbered[2]), original)
        return cls(f"{folder}/{stem}", "", -1, original)


@dataclass(frozen=True)
class Survey:
    """What was seen in a set of pictures, each under its key."""

    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)  # pairs that show one scene
    problems: dict[str, InputError] = field(default_factory=dict)  # of those that did not decode


def survey(pictures: Sequence[tuple[str, Path]]) -> Survey:
    """Look at each picture once, and link those that names or looks show to be kin.

    Running numbers alone prove nothing, since cameras give them to unrelated photographs.
    """
    paths = [path.absolute() for _, path in pictures]
    top = len(Path(os.path.commonpath({path.parent for path in paths} or ["."])).parts)
    names = (_Name.of(Path(*path.parts[top:])) for path in paths)
    ordered = sorted((name, *picture) for name, picture in zip(names, pictures, strict=True))
    found, copies, series = Survey(), defaultdict(list), defaultdict(list)
    following: dict[tuple[str, str], int] = defaultdict(int)
    recent = deque[tuple[str, np.ndarray]](maxlen=_REACH)
    glances = threaded_map(_glance, (path for _, _, path in ordered))
    for (name, key, _), glance in zip(ordered, glances, strict=True):
        if isinstance(glance, InputError):
            found.problems[key] = glance
            continue
        found.fingerprints[key], edges = glance
        if name.original:
            copies[name.original].append(key)
        if name.number >= 0:
            series[name[:2]].append(key)
            kin = [other for other, earlier in recent if _overlap(earlier, edges)]
            found.links.extend((key, other) for other in kin)
            following[name[:2]] += bool(kin)
            recent.append((key, edges))
    for keys in (*copies.values(), *_videos(series, following, len(ordered))):
        found.links.extend(pairwise(keys))
    return found


def _videos(
    series: dict[tuple[str, str], list[str]], following: dict[tuple[str, str], int], total: int
) -> Iterator[list[str]]:
    """The series that are each one video, even where a frame is unlike the last."""
    of_frames = {name for name in series if _FRAME.search(name[0])}
    for name, keys in series.items():
        start, short = name[0], len(keys) <= _SHORT * total
        named = _VIDEO.search(start) or (name in of_frames and len(of_frames) > 1)
        filmed = _TWO_NUMBERS.search(start) or following[name] >= _FILMED * len(keys)
        if named or (short and filmed):
            yield keys


def _glance(path: Path) -> tuple[Fingerprint, np.ndarray] | InputError:
    """A picture's fingerprint and the edges of its thumbnail, or else what is wrong with it."""
    try:
        image = read_image(path, 64)
    except UndecodableError as error:
        return error
    small = resized(image, (_SIDE, _SIDE)).astype(np.float32)
    edges = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 4)
    # Faint edges count as much as strong ones, so that a flame or a horizon does not decide.
    return fingerprint(image), edges / (np.abs(edges) + 2)


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two thumbnails' edges agree, as they lie or once the camera's turn is undone."""
    middle = second[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    best = cv2.minMaxLoc(cv2.matchTemplate(first, middle, cv2.TM_CCORR_NORMED))[3]
    for x, y in ((0, 0), (best[0] - _SHIFT, best[1] - _SHIFT)):
        a, b = _shared(first, x, y), _shared(second, -x, -y)
        if a @ b > _ALIKE * np.sqrt((a @ a) * (b @ b)) + 1:  # blank pictures have no edges
            return True
    return False


def _shared(edges: np.ndarray, x: int, y: int) -> np.ndarray:
    return edges[max(y, 0) : _SIDE + min(y, 0), max(x, 0) : _SIDE + min(x, 0)].ravel()
