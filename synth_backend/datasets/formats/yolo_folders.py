"""Pairing images with YOLO text files, which lie in labels/ or, for Darknet, beside them."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...storage.files import read_text
from ..example import Example, named_split
from .darknet import CLASS_LIST, darknet_description, listed_names
from .listing import Listing, folded, require_whole, warn_left_out
from .ultralytics import dataset_yamls, yaml_description, yaml_names
from .yolo import has_rows, is_label, yolo_examples
from .yolo_description import Description

log = logging.getLogger(__name__)


def yolo_files(listing: Listing) -> list[Path]:
    """One file that shows the folder to be YOLO's or Darknet's, if any does."""
    texts = list(filter(is_label, listing.ending(".txt")))
    named = bool(texts and listing.ending(CLASS_LIST, ".names"))
    for image in listing.images if texts else ():
        apart, beside = _texts_of(image, listing)
        # Beside a photograph, a text file is as likely to be its caption.
        if apart or (beside and (named or has_rows(beside))):
            return [text for text in (apart, beside) if text][:1]
    return []


def hints_at_yolo(listing: Listing) -> bool:
    """Whether it has a dataset's YAML or a labels/ folder, even if no image has a text file."""
    if any(path.parent == listing.root for path in dataset_yamls(listing)):
        return True
    return any("labels" in listing.folders(path)[:2] for path in listing.ending(".txt"))


def read_yolo(source: Path | Listing, fire_class: Collection[str]) -> tuple[Path, list[Example]]:
    """The folder and examples of a YAML or a Darknet .data file, or those below a folder.

    As in the format, an image with no text file holds no object.
    """
    described = _described(source)
    listing = Listing(described.root)
    if isinstance(source, Listing) and source.root == described.root:
        listing = source
    members = described.members or _every_image(listing)
    texts = {image: _text_of(image, listing) for image in members}
    _require_labels(described, members, texts, listing)
    names = described.names or listed_names(listing) or _names_above(described.root)
    examples = yolo_examples(texts, replace(described, names=names, members=members), fire_class)
    if bare := sum(text is None for text in texts.values()):
        log.warning(
            "%d images in %s have no text file, and count as fire-free.", bare, listing.root
        )
    return described.root, examples


def _described(source: Path | Listing) -> Description:
    if isinstance(source, Path):
        if source.suffix.lower() == ".data":
            return darknet_description(Listing(source.parent), source)
        return yaml_description(source, named=True)
    found = [yaml_description(path, named=False) for path in dataset_yamls(source)]
    first, *others = found or [darknet_description(source)]
    for other in others:
        if replace(other, source=first.source) != first:
            raise InputError(
                f"{first.source} and {other.source} describe different datasets; "
                "give the one that you mean, instead of the folder."
            )
    return first


def _names_above(root: Path) -> dict[int, str]:
    """One split's folder, given alone, has the classes of the dataset around it."""
    root = root.resolve()
    if not named_split(root.name):
        return {}
    above = Listing(root.parent, sorted(filter(Path.is_file, root.parent.glob("[!.]*"))))
    return yaml_names(above) or listed_names(above)


def _every_image(listing: Listing) -> dict[Path, str | None]:
    """Where nothing lists them: those in images/, and in folders that have labels among them."""
    texts = {image: _texts_of(image, listing) for image in listing.images}
    labelled = {image.parent for image, found in texts.items() if any(found)}
    members = {}
    for image in listing.images:
        folders = listing.folders(image)
        if "images" in folders or image.parent in labelled:
            at = folders.index("images") if "images" in folders else len(folders)
            members[image] = named_split(*folders[: at + 2])
    if not any(apart for apart, _ in texts.values()):
        warn_left_out(texts.keys() - members.keys(), "their folders hold no labels")
    return members


def _label_folder(folder: Path, listing: Listing) -> Path | None:
    """The folder with its last images/ changed for labels/, if there is one."""
    parts = folder.parts
    for at in reversed(range(len(parts))):
        if folded(parts[at]) in ("images", "jpegimages"):
            return listing.find(Path(*parts[:at]), "labels", *parts[at + 1 :])
    return None


def _texts_of(image: Path, listing: Listing) -> tuple[Path | None, Path | None]:
    """Its text file in labels/, and the one beside it."""
    name, folder = f"{image.stem}.txt", _label_folder(image.parent, listing)
    return folder and listing.find(folder, name), listing.find(image.parent, name)


def _text_of(image: Path, listing: Listing) -> Path | None:
    apart, beside = _texts_of(image, listing)
    if apart and beside and has_rows(beside) and read_text(apart) != read_text(beside):
        raise InputError(f"{apart} and {beside} both label one image; move one out.")
    captioned = beside and _label_folder(image.parent, listing) and not has_rows(beside)
    return apart or (None if captioned else beside)


def _require_labels(
    described: Description,
    members: Mapping[Path, str | None],
    texts: Mapping[Path, Path | None],
    listing: Listing,
) -> None:
    """Refuse labels that have lost their images, and splits that have lost their labels."""
    used = {text for text in texts.values() if text}
    if not used:
        raise InputError(
            f"{described.source} has no text file that is named as one of its images, "
            "in labels/ or beside them."
        )
    folders = described.folders if described.members else [listing.root]
    homes = {text.parent for text in used}
    near = {_label_folder(folder, listing) or folder for folder in folders}
    strays = sorted(
        {
            text
            for folder in near
            for text in (listing if folder == listing.root else Listing(folder)).ending(".txt")
            if text not in used and (text.parent in homes or "labels" in map(folded, text.parts))
            if is_label(text) and (has_rows(text) or not text.stat().st_size)
        }
    )
    lost = [f"the one for {text}" for text in strays]
    require_whole(described.source, "images", lost, len(texts) + len(lost), "delete their labels")
    labelled = {members[image] for image, text in texts.items() if text}
    for image, split in members.items():
        if split not in labelled and split and not _label_folder(image.parent, listing):
            raise InputError(
                f"the {split} split of {described.source} has no labels, as for {image}; "
                "copy them again, take that split out, or, if none of its images shows fire, "
                "give one an empty text file."
            )
    if described.members:
        unlisted = (image for image in listing.images if image not in members)
        left = [image for image in unlisted if any(_texts_of(image, listing))]
        warn_left_out(left, f"they have labels, but {described.source} does not list them")
