"""Reading the files that describe a Darknet dataset: its .data, .names and lists of images."""

import re
from pathlib import Path

from ...errors import InputError
from ...storage.files import read_text
from ...storage.media import IMAGE_SUFFIXES
from ..example import SPLIT_NAMES
from .listing import Listing, folded
from .yolo_description import Description, members_of

CLASS_LIST = "classes.txt"
# What other tools call it, such as makesense.ai. These count only where there is no usual list.
_OTHER_LISTS = ("labels.txt", "names.txt", "class_names.txt", "labelmap.txt", "label_list.txt")


def darknet_description(listing: Listing, path: Path | None = None) -> Description:
    """What the .data file says. Without one, lists count that are named as splits."""
    root = listing.root
    found = [path] if path else [p for p in listing.ending(".data") if b"names" in p.read_bytes()]
    if len({each.read_bytes() for each in found}) > 1:
        raise InputError(f"{found[0]} and {found[1]} differ; give the one that you mean.")
    if not found:
        texts = [text for text in listing.ending(".txt") if folded(text.stem) in SPLIT_NAMES]
        lists = [text for text in texts if read_text(text).strip().lower().endswith(IMAGE_SUFFIXES)]
        places = [(SPLIT_NAMES[folded(text.stem)], text) for text in lists]
        return Description(root, root, {}, members_of(places, root))
    places, names = [], {}
    for line in read_text(found[0]).splitlines():
        key, _, value = (word.strip() for word in line.partition("="))
        if key == "names" or key in SPLIT_NAMES:
            # Its paths count from where Darknet runs, which is often above cfg/ or data/.
            place = listing.locate(value, found[0].parent, root, found[0].resolve().parent.parent)
            if not (place and place.is_file()):
                raise InputError(
                    f"{found[0]} has `{key} = {value}`, which is missing; "
                    "copy the dataset again, or correct that line."
                )
            if key == "names":
                names = _names(place)
            else:
                places.append((SPLIT_NAMES[key], place))
    return Description(found[0], root, names, members_of(places, root))


def listed_names(listing: Listing) -> dict[int, str]:
    """The classes in the folder's classes.txt or .names files. One may have more than another."""
    paths = listing.ending(CLASS_LIST, ".names", "darknet.labels") or _other_lists(listing)
    lists = {path: _names(path) for path in paths if "predefined" not in path.name}
    longest = max(lists, key=lambda path: len(lists[path]), default=None)
    for path, names in lists.items():
        if longest and any(folded(lists[longest][n]) != folded(names[n]) for n in names):
            raise InputError(f"{longest} and {path} name different classes; make them agree.")
    return lists[longest] if longest else {}


def _other_lists(listing: Listing) -> list[Path]:
    """Not an image's own labels, a list of images, or CVAT's colours for masks."""
    named = (path for path in listing.ending(*_OTHER_LISTS) if folded(path.name) in _OTHER_LISTS)
    return [path for path in named if re.fullmatch(r"[^.,/]+", read_text(path))]


def _names(path: Path) -> dict[int, str]:
    return dict(enumerate(line.strip() for line in read_text(path).strip().splitlines()))
