"""Finding a dataset's files in any letter case, and by paths that another machine wrote."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from ...errors import InputError
from ...storage.files import visible_files
from ...storage.media import IMAGE_SUFFIXES
from ..example import SPLIT_NAMES

log = logging.getLogger(__name__)


def folded(name: str) -> str:
    """What is the same in every spelling of a file's name."""
    return unicodedata.normalize("NFC", name).casefold()


class Listing:
    """The files below a folder, or some of them. It is walked once, and only if need be."""

    def __init__(self, root: Path, files: Sequence[Path] | None = None) -> None:
        self.root, self._files = root, files
        self._entries: dict[Path, dict[str, Path]] = {}

    @cached_property
    def files(self) -> Sequence[Path]:
        return visible_files(self.root) if self._files is None else self._files

    @cached_property
    def images(self) -> list[Path]:
        return self.ending(*IMAGE_SUFFIXES)

    def ending(self, *ends: str) -> list[Path]:
        """The files whose names end so, in any case."""
        return [path for path in self.files if path.name.lower().endswith(ends)]

    def folders(self, path: Path) -> list[str]:
        """The folded names of the folders between the root and one of its files."""
        return [folded(part) for part in path.parts[len(self.root.parts) : -1]]

    def without(self, folders: Collection[Path]) -> "Listing":
        if not folders:
            return self
        left = set(folders)
        return Listing(self.root, [path for path in self.files if left.isdisjoint(path.parents)])

    def find(self, base: Path, *parts: str) -> Path | None:
        """What lies at `parts` from `base`, spelled so or else in another case."""
        for part in parts:
            if part == "..":
                base = base.resolve().parent
            elif (exact := base / part).exists():
                base = exact
            elif other := self._spellings(base).get(folded(part)):
                base = other
            else:
                return None
        return base

    def locate(self, text: str, *bases: Path) -> Path | None:
        """What a path in a label file means: itself, from the first of `bases` that has it.

        Such paths are often another machine's, and then the longest end that is here counts.
        """
        written = PureWindowsPath(text.strip())  # which takes either slash
        parts = written.parts[bool(written.anchor) :]
        starts = [Path(written.anchor.replace("\\", "/"))] if written.anchor else bases
        for start in starts:
            if start.exists() and (found := self.find(start, *parts)):
                return found
        for at, part in enumerate(parts):
            here = [base for base in bases if part != ".." and self.find(base, part)]
            for base in here:
                if found := self.find(base, *parts[at:]):
                    return found
            # A shorter end would be a file of the same name from another folder or split.
            if (here and not written.anchor) or (
                folded(part) in SPLIT_NAMES and len(parts) - at <= 3
            ):
                break
        return None

    def image_of(self, label: Path, stem: str) -> Path | None:
        """The image of this stem that lies nearest to its label file."""
        own = set(self.folders(label))

        def nearness(image: Path) -> tuple[bool, int, bool, int, bool]:
            folders = set(self.folders(image))
            usual = not folders.isdisjoint(("images", "jpegimages"))
            beside = image.parent == label.parent
            return beside, len(own & folders), usual, -len(folders), image.stem == stem

        splits = {SPLIT_NAMES.get(name) for name in own} - {None}
        alike = [
            image
            for image in self._by_stem.get(folded(stem), ())
            if not splits or {SPLIT_NAMES.get(n) for n in self.folders(image)} - {None} <= splits
        ]
        alike.sort(key=nearness, reverse=True)
        if alike[1:] and nearness(alike[0]) == nearness(alike[1]):
            raise InputError(f"{label} could be for {alike[0]} or {alike[1]}; rename one.")
        return alike[0] if alike else None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in self.images:
            found[folded(image.stem)].append(image)
        return found

    def _spellings(self, folder: Path) -> dict[str, Path]:
        if folder not in self._entries:
            paths = sorted(folder.iterdir()) if folder.is_dir() else []
            self._entries[folder] = {folded(path.name): path for path in paths}
        return self._entries[folder]


def require_whole(
    source: object, kind: str, missing: Sequence[object], total: int, or_: str
) -> None:
    """Refuse a dataset that is half copied. `or_` is how to leave the files out on purpose."""
    if missing:
        raise InputError(
            f"{source} is missing {len(missing)} of its {total} {kind}, such as {missing[0]}; "
            f"copy the dataset again, or {or_}."
        )


def warn_left_out(images: Collection[Path], why: str) -> None:
    if images:
        log.warning("Left out %d images, such as %s: %s.", len(images), min(images), why)
