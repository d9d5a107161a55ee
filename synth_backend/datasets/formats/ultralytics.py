"""Reading the YAML that describes a YOLO dataset, as Ultralytics does."""

import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ...errors import InputError
from ...storage.files import read_text
from ..example import SPLIT_NAMES
from ..splits import TEST
from .listing import Listing
from .yolo_description import Description, members_of

log = logging.getLogger(__name__)

_RUNS = ("detect", "segment", "obb", "pose", "classify", "predict-seg")
_NAMES, _COUNT, _SPLIT = (
    re.compile(rb"""(?:^|^\xef\xbb\xbf|[\r{,]) *["']?(?:%b)["']? *:""" % keys, re.MULTILINE)
    for keys in (b"names", b"nc", b"train|val")
)


def is_run_folder(folder: Path) -> bool:
    """Whether it is where Ultralytics or YOLOv5 saves plots and predictions."""
    return folder.parent.name == "runs" and folder.name in _RUNS


def dataset_yamls(listing: Listing) -> list[Path]:
    """The folder's own YAML files that describe a dataset, or else those further down."""
    texts = {path: path.read_bytes() for path in listing.ending(".yaml", ".yml")}
    found = [
        path
        for path, text in texts.items()
        if _NAMES.search(text) or (_COUNT.search(text) and _SPLIT.search(text))
    ]
    return [path for path in found if path.parent == listing.root] or found


def yaml_names(listing: Listing) -> dict[int, str]:
    """The classes that the folder's YAML files agree on."""
    found = {path: _names(_parsed(path), path) for path in dataset_yamls(listing)}
    for path, names in found.items():
        if names != found[min(found)]:
            raise InputError(f"{min(found)} and {path} have different `names`; move one out.")
    return found[min(found)] if found else {}


def yaml_description(path: Path, named: bool) -> Description:
    """If the user `named` the file's folder instead, images there come before its `path`."""
    stored = _parsed(path)
    entries = [
        (key, str(entry))
        for key, given in stored.items()
        if key in SPLIT_NAMES and given
        for entry in (given if isinstance(given, list) else [given])
    ]
    root = _root(path, stored.get("path"), [entry for _, entry in entries], named)
    listing, places = Listing(root), []
    for key, entry in entries:
        if place := listing.locate(entry, root):
            places.append((SPLIT_NAMES[key], place))
        elif SPLIT_NAMES[key] == TEST or "roboflow" in stored:  # which lists splits that it lacks
            log.warning("%s has `%s: %s`, which is missing and left out.", path, key, entry)
        else:
            raise InputError(
                f"{path} has `{key}: {entry}`, which is missing from {root}; "
                f"copy the dataset again, or correct `{key}` or `path`."
            )
    members = members_of(places, root)
    if entries and not members:
        raise InputError(f"the `train`, `val` and `test` of {path} lead to no image.")
    shape = stored.get("kpt_shape") or [0]
    if not (isinstance(shape, list) and all(isinstance(each, int) for each in shape)):
        raise InputError(f"the `kpt_shape` of {path} is not a list of whole numbers.")
    folders = sorted({place for _, place in places if place.is_dir()})
    return Description(path, root, _names(stored, path), members, folders, math.prod(shape))


def _parsed(path: Path) -> dict[Any, Any]:
    try:
        stored = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1} of {path}" if mark else path
        raise InputError(f"{where} is not valid YAML.") from None
    if not isinstance(stored, dict):
        raise InputError(f"{path} is not YAML with `names`, `train` and `val`.")
    return stored


def _names(stored: Mapping[Any, Any], path: Path) -> dict[int, str]:
    names, count = stored.get("names") or [], stored.get("nc")
    listed = [names] if isinstance(names, str) else names
    try:
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
        found = {int(number): str(name) for number, name in pairs}
    except (TypeError, ValueError):
        raise InputError(f"the `names` of {path} are not a list, or names by number.") from None
    if count is None or (found and str(count).removesuffix(".0") == str(len(found))):
        return found
    if found or not re.fullmatch("[0-9]{1,5}", str(count)):
        raise InputError(f"{path} has `nc: {count}` but {len(found)} `names`; make them agree.")
    return dict.fromkeys(range(int(count)), "")


def _root(path: Path, given: object, entries: list[str], named: bool) -> Path:
    """The folder that `path:` means. It may count from the file or from the working folder."""
    home, listing = path.parent, Listing(path.parent)
    if not given:
        return home

    def holds(folder: Path) -> bool:
        found = any(listing.locate(entry, folder) for entry in entries)
        return found if entries else bool(listing.find(folder, "images"))

    if not named and holds(home):
        return home
    text = str(given).replace("\\", "/")
    parts = Path(text).expanduser().parts if text.startswith("~/") else Path(text).parts
    # Ultralytics' last resort is its datasets folder, which by default is beside the project.
    for bases in ([home, Path()], [home / "datasets", home.resolve().parent / "datasets"]):
        places = (listing.find(base, *parts) for base in bases)
        found = {p.resolve(): p for p in places if p and p.is_dir() and holds(p)}
        if len(found) > 1:
            raise InputError(
                f"the `path` of {path} could be {' or '.join(map(str, found))}; make it absolute."
            )
        if found:
            return home if home.resolve() in found else found.popitem()[1]
    moved = listing.locate(text, home)
    for folder in (moved, home):
        if folder and folder.is_dir() and holds(folder):
            log.warning("%s has `path: %s`, which is not here; reading %s.", path, given, folder)
            return folder
    if moved and moved.is_dir():  # so it is a split that is missing, and the caller names it
        return moved
    raise InputError(f"{path} has `path: {given}`, which is missing; correct `path`.")
