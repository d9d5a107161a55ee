"""Claiming an output folder: resume the same job, refuse another, delete only our own files."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError
from .files import PARTIAL, content_hash, read_versioned, visible_files, write_json

Shard = tuple[int, int]  # I of N, counted from 0


@dataclass(frozen=True)
class OutputFormat:
    """A kind of output folder."""

    marker: str  # the JSON file that records the job
    name: str
    version: int
    files: str  # a regular expression for the relative paths that the job writes

    def read(self, folder: Path) -> dict[str, Any]:
        return read_versioned(folder / self.marker, self.name, self.version)


@contextmanager
def claimed(
    out: Path,
    kind: OutputFormat,
    job: Mapping[str, Any],
    *,
    overwrite: bool,
    shard: Shard = (0, 1),
    inputs: Iterable[Path] = (),
    notes: Mapping[str, Any] | None = None,
) -> Iterator[None]:
    """Hold `out` for `job`. The marker also stores `notes`, which may differ on a resume."""
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"--shard is {shard[0]}/{shard[1]}; I/N needs I from 0 to N - 1.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out needs a folder.")
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} lies in the input {source}; choose another --out.")
        if (out / kind.marker).exists() and source.resolve().is_relative_to(out.resolve()):
            _refuse_own_input(out, kind, source)
    out.mkdir(parents=True, exist_ok=True)
    try:
        running = _lock(out, f"shard {shard}").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another job is writing {out}; wait for it to end.") from None
    with running:
        with _lock(out, "claim"):
            _clear_the_way(out, kind, json.loads(json.dumps(job)), overwrite, alone=shard[1] == 1)
            record = {"format": kind.name, "version": kind.version, **(notes or {}), "job": job}
            write_json(out / kind.marker, record)
        yield


def _lock(out: Path, purpose: str) -> Any:
    key = content_hash(os.fsencode(f"{Path.home()} {out.resolve()} {purpose}"))
    return FileLock(Path(tempfile.gettempdir()) / f"flamesynth-{key}.lock")


def _owned(out: Path, kind: OutputFormat) -> list[Path]:
    pattern = re.compile(kind.files)
    return [p for p in visible_files(out) if pattern.fullmatch(p.relative_to(out).as_posix())]


def _refuse_own_input(out: Path, kind: OutputFormat, source: Path) -> None:
    if any(path.resolve().is_relative_to(source.resolve()) for path in _owned(out, kind)):
        raise InputError(f"the input {source} is part of {out}; choose another --out.")


def _clear_the_way(out: Path, kind: OutputFormat, job: Any, overwrite: bool, alone: bool) -> None:
    if not (out / kind.marker).exists():
        if clashes := _owned(out, kind):
            raise InputError(f"{clashes[0]} was not made by this command; choose another --out.")
        if visible_files(out) and not overwrite:
            raise InputError(f"{out} is not empty; choose another --out, or add --overwrite.")
        return
    before = kind.read(out).get("job", {})
    changed = [name for name in {**job, **before} if job.get(name) != before.get(name)]
    if changed and not overwrite:
        raise InputError(
            f"{out} holds a different job (other {', '.join(changed)}); "
            "choose another --out, or add --overwrite."
        )
    # Shards of one job share the folder, so none may clear away another's work.
    if changed or (overwrite and alone):
        owned = _owned(out, kind)
        # Files that vouch for others go first, so that a kill here leaves none vouching falsely.
        for path in sorted(owned, key=lambda path: path.suffix not in (".json", ".jsonl")):
            path.unlink()
        folders = {out / up for path in owned for up in path.relative_to(out).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it holds someone else's files
                folder.rmdir()
    if alone:
        for path in out.rglob(f".*.[0-9]*{PARTIAL}"):
            path.unlink()
