"""Atomic writes and versioned JSON."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from .hashes import file_hash
from .journal import DISCARDED, Journal

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which becomes `path` only if the block finishes.

    In a job's folder the file is entered in the journal, and replaces nothing of the user's.
    """
    with _partial(path) as partial:
        yield partial
        journal = Journal.over(path)
        if journal is None or journal.admits(path, file_hash(partial)):
            partial.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `atomic`, for a file that is no job's, whichever folder it lies in."""
    with _partial(path) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete a file that a job wrote only for its own use."""
    if journal := Journal.over(path):
        journal.enter([(journal.name(path), DISCARDED)])
    path.unlink(missing_ok=True)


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
