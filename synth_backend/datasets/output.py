"""Claiming an output folder: resume the same job, refuse another, delete only our own files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import PARTIAL, read_versioned, visible_files, write_json
from .locks import Shard, busy, is_held, locked, running_shards


@dataclass(frozen=True)
class OutputFormat:
    """A kind of output folder."""

    marker: str  # the JSON file that records the job
    name: str
    version: int
    # A regular expression for the relative paths that a job writes. If it has a group `name`, that
    # must also be one of the job's names, or else a number below its `count`.
    files: str
    count: Callable[[Mapping[str, Any]], float] = lambda job: 0

    def read(self, folder: Path) -> dict[str, Any]:
        return read_versioned(folder / self.marker, self.name, self.version)

    def marks(self, folder: Path) -> bool:
        """Whether the folder has our marker, and not just another tool's file of that name."""
        path = folder / self.marker
        return path.is_file() and f'"{self.name}"'.encode() in path.read_bytes()


@contextmanager
def claimed(
    out: Path,
    kind: OutputFormat,
    job: Mapping[str, Any],
    *,
    overwrite: bool,
    shard: Shard = (0, 1),
    inputs: Iterable[Path] = (),
    names: Sequence[str] = (),
    notes: Mapping[str, Any] | None = None,
) -> Iterator[Path]:
    """Hold `out` for `job`, and yield the folder to write in.

    The marker also stores `notes`, which may differ on a resume.
    """
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"--shard is {shard[0]}/{shard[1]}; I/N needs I from 0 to N - 1.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out needs a folder.")
    before = kind.read(out) if (out / kind.marker).exists() else None
    ours = _matching(out, kind, before) if before else []
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} lies in the input {source}; choose another --out.")
        if not source.resolve().is_relative_to(out.resolve()):
            continue
        part = source.resolve().relative_to(out.resolve()).as_posix()
        samples = (f"{part}/0000000.{end}" for end in ("jpg", "png", "txt"))
        written = any(re.fullmatch(kind.files, sample) for sample in samples)
        if written or any(path.resolve().is_relative_to(source.resolve()) for path in ours):
            raise InputError(f"the input {source} is part of {out}; choose another --out.")

    record = {"format": kind.name, "version": kind.version, **(notes or {}), "job": job}
    record = json.loads(json.dumps({**record, "names": names} if names else record))
    with locked(out, shard):
        if before is None and (out / kind.marker).exists():  # another job has just started
            before = kind.read(out)
        new, old = record["job"], (before or record).get("job", {})
        changed = [key for key in {**old, **new} if _set(old.get(key)) != _set(new.get(key))]
        if changed and not overwrite:
            raise InputError(
                f"{out} holds a different job (other {', '.join(changed)}); "
                "choose another --out, or add --overwrite."
            )
        if not before or changed:
            _require_room(out, kind, record, ours, may_share=overwrite)
        if before:
            _sweep(out, shard)
        if changed:
            if running_shards(out, shard):
                raise busy(out)
            _delete(out, ours)
        write_json(out / kind.marker, record)
        yield out
        _sweep(out, shard)  # a cluster goes on after losing a worker


def _sweep(out: Path, shard: Shard) -> None:
    """Delete what killed processes had half written, unless it may be a running job's."""
    litter = [
        path
        for path in out.rglob(f".*.[0-9]*{PARTIAL}")
        if not any(is_held(out / inner) for inner in path.relative_to(out).parents[:-1])
    ]
    if litter and not running_shards(out, shard):
        _delete(out, litter)


def _set(value: Any) -> Any:
    """`value` less its settings that are None: an option that is not used changes no job."""
    if isinstance(value, dict):
        return {key: _set(each) for key, each in value.items() if each is not None}
    return [*map(_set, value)] if isinstance(value, list) else value


def _matching(out: Path, kind: OutputFormat, record: Mapping[str, Any]) -> list[Path]:
    """The files in `out` that the job of this marker would write."""
    pattern, names = re.compile(kind.files), set(record.get("names", ()))
    count = 0 if names else kind.count(record.get("job", {}))

    def written(path: Path) -> bool:
        match = pattern.fullmatch(path.relative_to(out).as_posix())
        if not match or (name := match.groupdict().get("name")) is None:
            return bool(match)
        return name in names or bool(re.fullmatch("[0-9]{5,7}", name) and int(name) < count)

    return list(filter(written, _files(out)))


def _files(out: Path) -> list[Path]:
    return visible_files(out) if out.exists() else []


def _require_room(
    out: Path, kind: OutputFormat, record: Mapping[str, Any], ours: list[Path], may_share: bool
) -> None:
    clashes, occupied = set(_matching(out, kind, record)) - set(ours), bool(_files(out))
    if not ours and kind.marks(out):  # another shard of the job has just started
        return
    if clashes:
        raise InputError(f"{min(clashes)} was not made by this command; choose another --out.")
    if occupied and not may_share:
        raise InputError(f"{out} is not empty; choose another --out, or add --overwrite.")


def _delete(out: Path, files: list[Path]) -> None:
    # Files that vouch for others go first, so that a kill here leaves none vouching falsely.
    for path in sorted(files, key=lambda path: path.suffix not in (".json", ".jsonl")):
        path.unlink(missing_ok=True)
    folders = {out / up for path in files for up in path.relative_to(out).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds someone else's files
            folder.rmdir()
