"""Pairing images with mask files: in images/ and masks/, or side by side."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ...errors import InputError
from ...storage.media import named_files
from ..annotation import FIRE, SMOKE
from ..class_list import ClassList
from ..example import SPLIT_NAMES, Example, Label
from .listing import Listing, folded, require_whole
from .masks import MaskFile, OtherValues, SmokeMask, mask_files

MASK_SUFFIXES = ("_mask", "_gt")

Named = dict[str, Path]  # files by relative path, without the suffix


def named_below(listing: Listing, kind: str, *above: str) -> Named:
    """The pictures in the folder called `kind`, which is in the root or in the folder `above`."""
    folder = listing.find(listing.root, *above, kind)
    if not folder:
        return {}
    depth = len(folder.parts)
    files = [path for path in listing.images if path.parts[:depth] == folder.parts]
    return {"/".join((*above, name)): path for name, path in named_files(files, folder).items()}


def images_and_masks(listing: Listing) -> tuple[Named, Named]:
    """From images/ and masks/, from those in each split's folder, or side by side."""
    tops = {path.parts[len(listing.root.parts)] for path in listing.images}
    for places in ([()], [(top,) for top in sorted(tops) if folded(top) in SPLIT_NAMES]):
        images, masks = (
            {n: path for above in places for n, path in named_below(listing, kind, *above).items()}
            for kind in ("images", "masks")
        )
        if images and masks:
            return images, masks
    if not any(folded(path.stem).endswith(MASK_SUFFIXES) for path in listing.images):
        return {}, {}
    files = named_files(listing.images, listing.root)
    masks = {name: path for name, path in files.items() if folded(name).endswith(MASK_SUFFIXES)}
    if {*map(folded, files)}.isdisjoint(folded(name).rpartition("_")[0] for name in masks):
        return {}, {}
    return {name: path for name, path in files.items() if name not in masks}, masks


def paired(images: Named, masks: Named) -> Named:
    """The mask of each image that has one."""
    alike, own, found = defaultdict(list), {*map(folded, images)}, dict[str, Path]()
    for name, path in masks.items():
        # Two masks of one stem keep their suffixes in their names.
        key = folded(name.removesuffix(path.suffix) if name.endswith(path.name) else name)
        marked = key not in own and key.endswith(MASK_SUFFIXES)
        alike[key.rpartition("_")[0] if marked else key].append(path)
    for name, image in images.items():
        if name.endswith(image.name):
            raise InputError(f"{image} shares its stem with another image; rename one.")
        for mask in alike[folded(name)]:
            if (other := found.setdefault(name, mask)) != mask:
                raise InputError(f"{image} has two masks, {other} and {mask}; move one out.")
    return found


def require_masks(images: Named, masks: Named) -> None:
    if bare := [image for name, image in images.items() if name not in masks]:
        raise InputError(
            f"{bare[0]} needs exactly one mask, named {bare[0].stem} or {bare[0].stem}_mask; "
            f"{len(bare)} of {len(images)} images have none."
        )


def split_of(name: str) -> str | None:
    """The split that an image's first folder stands for."""
    top, below, _ = folded(name).partition("/")
    return SPLIT_NAMES.get(top) if below else None


def masked_example(name: str, image: Path, label: MaskFile | None, smoke: Path | None) -> Example:
    """Without a mask of smoke, that class is not labelled in the image."""
    names, others = [FIRE], list[Label]()
    if smoke:
        names.append(SMOKE)
        others.append(SmokeMask(smoke))
    if label and label.other_values:
        names += label.other_values
        others.append(OtherValues(label.path, label.other_values))
    return Example(image, label, split_of(name), classes=ClassList.of(names), others=tuple(others))


def read_masked(
    listing: Listing, fire_class: Collection[str], unmasked: bool
) -> dict[str, Example]:
    """With `unmasked`, an image that lacks its mask is no error, and has no label."""
    images, masks = images_and_masks(listing)
    found = paired(images, masks)
    if not unmasked:
        require_masks(images, found)
    lost = [f"the one for {path}" for path in sorted({*masks.values()} - {*found.values()})]
    require_whole(listing.root, "images", lost, len(images) + len(lost), "delete their masks")
    # Where masks lie beside their images, a folder of this name may hold more of both.
    own = {*images.values()}
    smoke = {name: path for name, path in named_below(listing, SMOKE).items() if path not in own}
    labels = mask_files(found, fire_class)
    return {
        name: masked_example(name, path, labels.get(name), smoke.get(name))
        for name, path in images.items()
    }
