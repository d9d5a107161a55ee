"""Keeping two jobs from writing the same samples. The locks lie in the output folder, so they
hold for other users and machines too, and the system frees them when a job is killed."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError

Shard = tuple[int, int]  # I of N, counted from 0

_LOCKS = ".lock-*-of-*"


@contextmanager
def locked(out: Path, shard: Shard) -> Iterator[None]:
    """Hold this shard of `out`, unless a running job has any of its samples."""
    out.mkdir(parents=True, exist_ok=True)
    path = _path(out, shard)
    try:
        # A moment's patience, as another shard may just be looking at this lock.
        held = FileLock(path).acquire(timeout=0.3)
    except Timeout:
        raise busy(out) from None
    with held:
        try:
            for index, count in running_shards(out, shard):
                if (index - shard[0]) % math.gcd(count, shard[1]) == 0:
                    raise busy(out)
            yield
        finally:
            with suppress(OSError):  # Windows deletes no open file, but `filelock` then does
                path.unlink()


@contextmanager
def in_turn(out: Path) -> Iterator[None]:
    """Shards of one job open and close its folder one at a time."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(path := out / ".lock-turn"):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def running_shards(out: Path, mine: Shard) -> list[Shard]:
    """The other shards that are at work in `out`. Locks that killed jobs left are cleared."""
    found = []
    for path in out.glob(_LOCKS):
        numbers = re.fullmatch(r"\.lock-(\d+)-of-([1-9]\d*)", path.name)
        if numbers and path != _path(out, mine):
            try:
                with FileLock(path).acquire(timeout=0.1), suppress(OSError):
                    path.unlink()
            except Timeout:
                found.append((int(numbers[1]), int(numbers[2])))
    return found


def is_held(out: Path) -> bool:
    """Whether a job has locked this folder, or was killed while it had."""
    return any(out.glob(_LOCKS))


def busy(out: Path) -> InputError:
    return InputError(f"another job is writing {out}; wait for it to end.")


def _path(out: Path, shard: Shard) -> Path:
    return out / ".lock-{}-of-{}".format(*shard)
