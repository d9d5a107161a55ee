"""Claiming an output folder: resume the same job, refuse another, replace only our own files."""

import json
import logging
import re
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import DivergedError, InputError, named
from .files import PARTIAL, read_versioned, visible_files, write_json
from .journal import DISCARDED, UNKNOWN, Journal, in_the_way
from .ledger import Entries, Ledger
from .locks import Shard, busy, in_turn, is_held, locked, running_shards
from .staging import MOVING, STAGING, move_in, remove_empty_folders, require_unchanged

log = logging.getLogger(__name__)

Record = Mapping[str, Any]  # what a marker holds
_WHOLE = (0, 1)


@dataclass(frozen=True)
class OutputFormat:
    """A kind of output folder."""

    marker: str  # the JSON file that records the job
    name: str
    version: int
    # A regular expression for the relative paths that a job writes, or a function from the job to
    # one. If it has a group `name`, that must also be one of the job's names, or else a number of
    # so many `digits` below its `count`.
    files: str | Callable[[Mapping[str, Any]], str]
    count: Callable[[Mapping[str, Any]], float] = lambda job: 0
    digits: int = 7

    def read(self, folder: Path) -> dict[str, Any]:
        return read_versioned(folder / self.marker, self.name, self.version)

    def marks(self, folder: Path) -> bool:
        """Whether the folder has our marker, and not just another tool's file of that name."""
        path = folder / self.marker
        return path.is_file() and f'"{self.name}"'.encode() in path.read_bytes()

    def written(self, folder: Path) -> Entries:
        """The files that the folder's job wrote, by its ledger or else by their names."""
        if not (folder / self.marker).exists():
            return {}
        if (entries := Ledger(folder, self.name).entries()) is not None:
            return entries
        return {n: {UNKNOWN} for n in (self.marker, *self.matching(folder, self.read(folder)))}

    def pattern(self, record: Record) -> re.Pattern[str]:
        job = record.get("job", {})
        return re.compile(self.files if isinstance(self.files, str) else self.files(job))

    def matching(self, folder: Path, record: Record) -> list[str]:
        """The files in `folder` under names that the job of this record would write."""
        pattern, names = self.pattern(record), set(record.get("names", ()))
        count = 0 if names else self.count(record.get("job", {}))

        def fits(path: str) -> bool:
            match = pattern.fullmatch(path)
            if not match or (name := match.groupdict().get("name")) is None:
                return bool(match)
            numbered = len(name) == self.digits and name.isascii() and name.isdigit()
            return name in names or (numbered and int(name) < count)

        paths = (path.relative_to(folder).as_posix() for path in visible_files(folder))
        return list(filter(fits, paths))

    def is_item(self, path: str, record: Record) -> bool:
        """Whether it is a file of one sample or clip, and not one about the whole job."""
        match = self.pattern(record).fullmatch(path)
        return bool(match and match.groupdict().get("name"))


@contextmanager
def claimed(
    out: Path,
    kind: OutputFormat,
    job: Mapping[str, Any],
    *,
    overwrite: bool,
    shard: Shard = _WHOLE,
    finished: Callable[[Path], bool] = lambda folder: True,
    inputs: Iterable[Path] = (),
    names: Sequence[str] = (),
    notes: Mapping[str, Any] | None = None,
) -> Iterator[Path]:
    """Hold `out` for `job`, and yield the folder to write in.

    That is `out` itself, unless an earlier result is to be replaced. `finished` tells whether every
    shard is done in a folder. The marker also stores `notes`, which may differ on a resume.
    """
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"{named('shard')} is {shard[0]}/{shard[1]}; I/N needs I from 0 to N - 1.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; {named('out')} needs a folder.")
    record = {"format": kind.name, "version": kind.version, **(notes or {}), "job": job}
    record |= {"names": names} if names else {}
    record = json.loads(json.dumps(record, default=lambda number: number.tolist()))  # NumPy's
    claim = _Claim(out, kind, record, shard, finished)
    claim.require_apart(inputs)
    with ExitStack() as lock:
        with in_turn(out):
            lock.enter_context(locked(out, shard))
            folder = claim.folder(overwrite)
            removed = claim.open(folder)
        try:
            yield folder
        except (InputError, DivergedError):
            if folder != out and shard == _WHOLE:  # the same job would only fail again
                shutil.rmtree(folder)
            raise
        with in_turn(out), lock:
            if not running_shards(out, shard):  # or else the last of those will
                claim.close(folder, removed)


@dataclass(frozen=True)
class _Claim:
    out: Path
    kind: OutputFormat
    record: Record
    shard: Shard
    finished: Callable[[Path], bool]

    def require_apart(self, inputs: Iterable[Path]) -> None:
        out, pattern = self.out.resolve(), self.kind.pattern(self.record)
        for source in inputs:
            if out.is_relative_to(source.resolve()):
                raise InputError(
                    f"{self.out} lies in the input {source}; choose another {named('out')}."
                )
            if not source.resolve().is_relative_to(out):
                continue
            part = source.resolve().relative_to(out)
            samples = (f"{part.as_posix()}/0000000.{end}" for end in ("jpg", "png", "txt"))
            ours = (Path(name).is_relative_to(part) for name in self.kind.written(self.out))
            if any(map(pattern.fullmatch, samples)) or any(ours):
                raise InputError(
                    f"the input {source} is part of {self.out}; choose another {named('out')}."
                )

    def folder(self, overwrite: bool) -> Path:
        """Where the job is to be done, if it may be."""
        out, kind, staging = self.out, self.kind, self.out / STAGING
        if (out / MOVING).exists():
            self._move_in(out / MOVING)
        if not (out / kind.marker).exists():
            self._require_room(())
            if visible_files(out) and not overwrite:
                raise InputError(
                    f"{out} is not empty; choose another {named('out')}, "
                    f"or add {named('overwrite', True)}."
                )
            Ledger(out, kind.name).forget()  # the user may have emptied it of all that shows
            if kind.marks(staging):
                shutil.rmtree(staging)
            return out
        changed = self._differences(out)
        if kind.marks(staging) and not self._differences(staging):
            return staging
        if changed and not overwrite:
            raise InputError(
                f"{out} holds a different job (other {', '.join(changed)}); "
                f"choose another {named('out')}, or add {named('overwrite', True)}."
            )
        # A shard joins the others of its job, even if each of them was told to overwrite.
        if not (changed or (overwrite and (self.shard == _WHOLE or self.finished(out)))):
            return out
        if running_shards(out, self.shard):
            raise busy(out)
        old = kind.written(out)
        require_unchanged(out, old)
        # A name that the earlier job could have written, but did not, need not be written now.
        self._require_room({*old, *kind.matching(out, kind.read(out))})
        ours = kind.marks(staging) or Journal(staging).pages()
        if not ours and staging.exists() and visible_files(staging):
            raise in_the_way(staging, changed=False)
        shutil.rmtree(staging, ignore_errors=True)
        return staging

    def open(self, folder: Path) -> set[str]:
        """Start the journal and write the marker. Returns the files that someone has removed."""
        entries = self.kind.written(folder)
        if entries and not running_shards(self.out, self.shard):
            _sweep(self.out)
        Ledger(folder, self.kind.name).open(entries)
        Journal(folder).adopt([folder / self.kind.marker])
        write_json(folder / self.kind.marker, self.record)
        lasting = (name for name, digests in entries.items() if DISCARDED not in digests)
        return {name for name in lasting if folder == self.out and not (folder / name).exists()}

    def close(self, folder: Path, removed: set[str]) -> None:
        _sweep(self.out)  # a cluster goes on after losing a worker
        missing = Ledger(folder, self.kind.name).close()
        if restored := sorted(name for name in removed if (folder / name).exists()):
            log.warning("%s lacked %s; that is restored.", folder, _some(restored))
        if not self.finished(folder):
            if folder != self.out:
                log.warning("%s keeps its earlier result until every shard is done.", self.out)
        elif items := [name for name in missing if self.kind.is_item(name, self.record)]:
            raise InputError(
                f"{folder} is missing {_some(items)}; copy it again, "
                f"or add {named('overwrite', True)} to make it again."
            )
        elif folder != self.out:
            self._move_in(folder)
        elif missing:
            log.warning("%s is missing %s.", folder, _some(missing))

    def _require_room(self, spared: Container[str]) -> None:
        """Refuse before the work, and not after it, if someone's files have the job's names."""
        names = self.kind.matching(self.out, self.record)
        if clashes := [name for name in names if name not in spared]:
            raise in_the_way(self.out / clashes[0], changed=False, others=len(clashes) - 1)

    def _move_in(self, staged: Path) -> None:
        kind = self.kind
        move_in(Ledger(self.out, kind.name), kind.written(self.out), staged, kind.marker)

    def _differences(self, folder: Path) -> list[str]:
        """The settings in which the folder's job is another."""
        new, old = self.record["job"], self.kind.read(folder).get("job", {})
        return [key for key in {**old, **new} if _set(old.get(key)) != _set(new.get(key))]


def _some(names: Sequence[str]) -> str:
    return f"{len(names):,} files, such as {names[0]}" if names[1:] else names[0]


def _sweep(out: Path) -> None:
    """Delete what killed processes had half written, but not in another job's folder below."""
    litter = [
        name
        for name in (path.relative_to(out) for path in out.rglob(f".*.[0-9]*{PARTIAL}"))
        if not any(is_held(out / inner) for inner in name.parents[:-1])
    ]
    for name in litter:
        (out / name).unlink(missing_ok=True)
    remove_empty_folders(out, map(str, litter))


def _set(value: Any) -> Any:
    """`value` less its settings that are None: an option that is not used changes no job."""
    if isinstance(value, dict):
        return {key: _set(each) for key, each in value.items() if each is not None}
    return [*map(_set, value)] if isinstance(value, list) else value
