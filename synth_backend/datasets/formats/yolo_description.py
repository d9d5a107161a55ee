"""What a YOLO or Darknet dataset says of itself: its classes, and the images of each split."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...storage.files import read_text
from ...storage.media import IMAGE_SUFFIXES
from ..splits import SPLITS, TRAIN
from .listing import Listing, require_whole


@dataclass(frozen=True)
class Description:
    source: Path  # the file that says it, or else the folder
    root: Path
    names: Mapping[int, str] = field(default_factory=dict)
    members: Mapping[Path, str | None] = field(default_factory=dict)  # splits; none if unlisted
    folders: Sequence[Path] = ()  # those that are listed whole
    keypoints: int = 0  # how many numbers follow a box in a pose dataset


def members_of(places: Iterable[tuple[str, Path]], root: Path) -> dict[Path, str | None]:
    """Each image's split, from each split's folders and lists of images."""
    found = defaultdict(set)
    for split, place in places:
        for image in Listing(place).images if place.is_dir() else _listed(place, root):
            found[image].add(split)
    return {image: one_split(found[image]) for image in sorted(found)}


def one_split(splits: set[str]) -> str | None:
    """An image that is trained on and held out too has no real split, so one is made later."""
    if not splits or (TRAIN in splits and len(splits) > 1):
        return None
    return min(splits, key=SPLITS.index)


def _listed(path: Path, root: Path) -> list[Path]:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return [path]
    listing, lines = Listing(root), [line.strip() for line in read_text(path).splitlines()]
    bases = dict.fromkeys((path.parent, root))
    images = {line: listing.locate(line, *bases) for line in lines if line[:1] not in "#"}
    missing = [line for line, image in images.items() if not (image and image.is_file())]
    require_whole(path, "images", missing, len(images), "delete their lines from that list")
    return [*filter(None, images.values())]
