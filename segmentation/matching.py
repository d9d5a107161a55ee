"""Which test picture a stored prediction is for. It must be for one, and only one."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from synth_backend.datasets.example import Example
from synth_backend.datasets.formats.coco import CocoLabel
from synth_backend.datasets.formats.mask_folders import MASK_SUFFIXES
from synth_backend.errors import InputError
from synth_backend.storage.videos import Video, frame_name

Key = tuple[Path, int | None]  # a picture's file, or a video and the frame's number
_Alias = tuple[str, str]  # a kind of name, and the name
_LAYOUT = {"images", "labels", "masks"}  # folders that say what a file is, and not which


@dataclass(frozen=True, eq=False)
class Target:
    """A picture or frame that a prediction may name."""

    key: Key
    name: str  # what its prediction is best called
    aliases: frozenset[_Alias]
    folders: frozenset[str]  # that it lies in, from its set's down
    scored: bool = True  # one outside the chosen split may have a prediction, which is not used

    def __str__(self) -> str:
        path, frame = self.key
        return str(path) if frame is None else f"frame {frame} of {path}"


@dataclass(frozen=True)
class PictureSet:
    """A dataset, or what `no_fire` names."""

    source: Path
    name: str  # of a folder that holds this set's predictions alone
    targets: Sequence[Target]

    @classmethod
    def of(
        cls,
        source: Path,
        examples: Mapping[str, Example],
        scored: Collection[str],
        videos: Mapping[str, Video],
    ) -> "PictureSet":
        files = [*(e.image for e in examples.values()), *(v.path for v in videos.values())]
        top = _absolute(source if source.is_dir() else source.parent)
        root = Path(os.path.commonpath([top, *map(_absolute, {path.parent for path in files})]))
        home = top if source.is_dir() else root  # a COCO file may lie beside the images' folder
        home = home.parent if home.name in _LAYOUT else home
        name = source.stem if files == [source] else home.name

        def folders(path: Path) -> frozenset[str]:
            return frozenset([name, *_absolute(path.parent).relative_to(root).parts]) - _LAYOUT

        targets = [
            Target((e.image, None), n, frozenset(_aliases(n, e)), folders(e.image), n in scored)
            for n, e in examples.items()
        ]
        for called, video in videos.items():
            stems = {video.path.stem, PurePosixPath(called).name}
            within = folders(video.path) | stems
            for frame in range(len(video.times)):
                aliases = frozenset(a for stem in stems for a in _frame_aliases(stem, frame))
                targets.append(
                    Target((video.path, frame), frame_name(called, frame), aliases, within)
                )
        return cls(source, name, targets)


class Matcher:
    def __init__(self, sets: Sequence[PictureSet]) -> None:
        self._sets, self._index = {each.name for each in sets}, defaultdict(list)
        self.folders = {f for each in sets for target in each.targets for f in target.folders}
        for target in (target for each in sets for target in each.targets):
            for alias in target.aliases:
                self._index[alias].append(target)
        self.has_ids = any(kind == "id" for kind, _ in self._index)

    def match(
        self, names: Iterable[str], source: Path, within: str = "", by_id: bool = False
    ) -> dict[Key, str]:
        """The name of each picture's prediction. They may be known to lie `within` one set."""
        matched: dict[Key, str] = {}
        strays = []
        for name in names:
            found = self._candidates(name, source.name, within, by_id)
            if len(found) > 1:
                raise InputError(
                    f"{name} in {source} could be for {found[0]} or for {found[1]}; keep each "
                    "prediction in a folder named as its picture's, or score one set at a time."
                )
            if not found:
                strays.append(name)
            elif (other := matched.setdefault(found[0].key, name)) != name:
                raise InputError(
                    f"{other} and {name} in {source} are both for {found[0]}; remove one."
                )
        if strays:
            more = f", nor do {len(strays) - 1} more" if strays[1:] else ""
            raise InputError(
                f"no test image is named by {strays[0]} in {source}{more}; "
                "name each prediction as its image, and give only those of the sets being scored."
            )
        return matched

    def _candidates(self, name: str, source: str, within: str, by_id: bool) -> list[Target]:
        """The pictures that fit the name best."""
        *above, last = name.split("/")
        needed = {within, *above} & self.folders
        hinted = {source} & self._sets
        parent = next((part for part in reversed(above) if part not in _LAYOUT), within or source)
        aliases = [("path", name), ("stem", f"{parent}/{last}"), ("stem", last), ("number", last)]
        for alias in [("id", name)] * by_id + aliases:
            fitting = {
                target.key: target
                for target in sorted(self._index.get(alias, ()), key=lambda each: each.scored)
                if needed <= target.folders and not (by_id and alias[0] != "id" and _has_id(target))
            }
            if fitting:
                ranks = {t: (hinted <= t.folders, t.scored) for t in fitting.values()}
                return [target for target, rank in ranks.items() if rank == max(ranks.values())]
        return []


def _absolute(path: Path) -> Path:
    """Links are not followed: a folder is called what the user calls it."""
    return Path(os.path.normpath(path.absolute()))


def _has_id(target: Target) -> bool:
    return any(kind == "id" for kind, _ in target.aliases)


def _aliases(name: str, example: Example) -> Iterator[_Alias]:
    """What other tools may call a picture."""
    stem = example.image.stem
    for end in ("", *MASK_SUFFIXES):
        yield from (("path", name + end), ("stem", stem + end))
    yield "stem", example.image.name
    if isinstance(example.label, CocoLabel):
        yield "id", str(example.label.image_id)
    if stem.isascii() and stem.isdigit():
        yield "number", str(int(stem))
        yield from _frame_aliases("video", int(stem))  # as `paste_video` names its film


def _frame_aliases(stem: str, frame: int) -> Iterator[_Alias]:
    yield "stem", frame_name(stem, frame)
    yield "stem", f"{stem}_{frame + 1}"  # Ultralytics counts frames from 1
