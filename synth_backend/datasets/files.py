"""Atomic writes and versioned JSON."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError

PARTIAL = ".partial"
_HASH_DIGITS = 20


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(data)


def read_text(path: Path) -> str:
    """A user's text file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    write_bytes(path, (json.dumps(value, indent=1) + "\n").encode())


def write_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Dataclasses in a row become tables of their fields."""
    write_bytes(path, "".join(json.dumps(row, default=vars) + "\n" for row in rows).encode())


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    """One of our JSON files, if its `format` is `kind` and its version is one we know."""
    return parse_versioned(path.read_bytes(), path, kind, version)


def parse_versioned(text: str | bytes, path: Path, kind: str, version: int) -> dict[str, Any]:
    """As `read_versioned`, for JSON that came out of `path`."""
    try:
        value: dict[str, Any] = json.loads(text)
        found, found_version = value["format"], int(value["version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or is not a {kind} file.") from None
    if found != kind:
        raise InputError(f"{path} is a {found} file, not a {kind} file.")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version} and this flamesynth reads up to "
            f"{version}; upgrade flamesynth."
        )
    return value


def content_hash(data: bytes) -> str:
    """A short name for `data` that stays the same when its file is renamed or moved."""
    return hashlib.sha256(data).hexdigest()[:_HASH_DIGITS]


def file_hash(path: Path) -> str:
    """The `content_hash` of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HASH_DIGITS]


def files_hash(files: Mapping[str, Path]) -> str:
    """One hash of named files."""
    return content_hash(repr([(name, file_hash(path)) for name, path in files.items()]).encode())


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, sorted, less hidden ones and what file managers leave behind."""

    def fail(error: OSError) -> None:
        raise error

    found, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        real = os.path.realpath(root)
        if real in seen:  # a link back to a folder already walked
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        found += [Path(root, name) for name in filter(_is_visible, names)]
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in ("thumbs.db", "desktop.ini", "__macosx")
