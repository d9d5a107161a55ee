"""Results that are one file. Each holds its own hash, which shows whether it has been changed."""

import re
from pathlib import Path

from .files import replacing
from .hashes import HASH_DIGITS, content_hash
from .journal import in_the_way
from .staging import set_aside

_MARK = "flamesynth-seal:"
SEAL = _MARK + "0" * HASH_DIGITS  # goes once in a file's bytes, where its format allows a comment
_SEALED = re.compile(f"{_MARK}([0-9a-f]{{{HASH_DIGITS}}})".encode())


def require_replaceable(path: Path, signature: bytes) -> None:
    """Refuse a file that someone has changed, or that lacks the `signature` of its kind."""
    if not path.exists():
        return
    data = path.read_bytes()
    if signature not in data:
        raise in_the_way(path, changed=False)
    seal = _SEALED.search(data)
    if seal and content_hash(_SEALED.sub(SEAL.encode(), data, 1)) != seal[1].decode():
        raise in_the_way(path, changed=True)


def write_sealed(path: Path, data: bytes, signature: bytes) -> None:
    """Write `data`, which holds `SEAL` and the `signature`."""
    with replacing(path) as partial:
        partial.write_bytes(data.replace(SEAL.encode(), (_MARK + content_hash(data)).encode(), 1))
        require_replaceable(path, signature)
        if path.exists() and not _SEALED.search(path.read_bytes()):
            set_aside([path], path.parent)
