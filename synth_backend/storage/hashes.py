"""Names for content, which stay the same when a file is renamed or moved."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

HASH_DIGITS = 20


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:HASH_DIGITS]


def file_hash(path: Path) -> str:
    """The `content_hash` of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:HASH_DIGITS]


def files_hash(files: Mapping[str, Path]) -> str:
    """One hash of named files."""
    return content_hash(repr([(name, file_hash(path)) for name, path in files.items()]).encode())
