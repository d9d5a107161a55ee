"""Reading one of our own datasets, whose manifest says what it must hold."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .classes import is_fire, require_known
from .example import Example
from .listing import Listing, folded, require_whole
from .mask_folders import Named, named_below, paired, require_masks, split_of
from .masks import MaskFile, mask_files
from .splits import SPLITS
from .writing import MANIFEST


def manifest_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """The rows of one of our own datasets, one at a time."""
    path = folder / MANIFEST
    if not path.exists():
        raise InputError(f"{folder} is unfinished; run the command that made it again.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    row = json.loads(line)
                    if not (isinstance(row["id"], str) and isinstance(row["sources"], list)):
                        raise TypeError
                    # An id becomes part of file names, so it may not lead out of their folder.
                    steps = Path(row["id"])
                    if row["split"] not in SPLITS or steps.anchor or ".." in steps.parts:
                        raise ValueError
                    yield row
            except (ValueError, KeyError, TypeError):
                raise InputError(f"line {number} of {path} is damaged.") from None


def read_own(
    listing: Listing,
    job: Mapping[str, Any],
    rows: Mapping[str, tuple[str, tuple[str, ...]]],
    fire_class: Collection[str],
    unmasked: bool,
) -> dict[str, Example]:
    """The samples whose split and sources are in `rows`, and pictures that were added since."""
    folder, images = listing.root, named_below(listing, "images")
    masks = paired(images, named_below(listing, "masks"))
    fix = f"delete those samples' images and their rows in {MANIFEST}"
    for kind, files in (("images", images), ("masks", masks)):
        require_whole(folder, kind, [name for name in rows if name not in files], len(rows), fix)
    if not images:
        raise InputError(f"{folder} has no images left.")
    if not unmasked:
        require_masks(images, masks)
    for name in images.keys() - rows.keys() if "compositor" in job else ():
        if re.fullmatch("[0-9]{7}", name) and int(name) < job["count"]:
            raise InputError(
                f"{folder / MANIFEST} has lost the row, and so the split, of {name}; "
                "copy the dataset again, or delete that image."
            )
    labels = _labels(listing, masks, rows.keys(), fire_class)
    return {
        name: Example(image, labels.get(name), *rows.get(name, (split_of(name), ())))
        for name, image in images.items()
    }


def _labels(
    listing: Listing, masks: Named, ours: Collection[str], fire_class: Collection[str]
) -> dict[str, MaskFile]:
    """Our classes are `fire` and `smoke`. Any other is a value in masks that a user has painted."""
    smoke = {value for value in fire_class if folded(value.strip()) == "smoke"}
    fire = {value for value in fire_class if is_fire(value)}
    if {*fire_class} <= smoke | fire:
        require_known(fire_class, smoke | fire, True, "")
        added = {name: path for name, path in masks.items() if name not in ours}
        labels = {name: MaskFile(path) for name, path in masks.items()} | mask_files(added, ())
    else:
        labels = mask_files(masks, fire_class, elsewhere=smoke | fire)
    if smoke:
        hazes = named_below(listing, "smoke")
        missing = [name for name in masks if name not in hazes]
        require_whole(listing.root, "smoke masks", missing, len(masks), "choose another class")
        return {
            name: replace(label, joined=hazes[name])
            if fire or label.fire_class
            else MaskFile(hazes[name])
            for name, label in labels.items()
        }
    numbers = named_below(listing, "instances")
    return {
        name: replace(label, instances=numbers.get(name)) if name in ours else label
        for name, label in labels.items()
    }
