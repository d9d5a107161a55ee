"""The ledger of an output folder: which files its job wrote, and the hash of each."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..parallel import threaded_map
from .files import read_versioned, replacing
from .hashes import file_hash
from .journal import DISCARDED, JOURNAL, UNKNOWN, Journal

_FORMAT, _VERSION = "flamesynth-ledger", 1

Entries = Mapping[str, set[str]]  # by relative path: every hash that the job gave the file


@dataclass(frozen=True)
class Ledger:
    folder: Path
    kind: str  # the name of the folder's format; jobs of several kinds may share a folder

    @property
    def path(self) -> Path:
        return self.folder / f".{self.kind}.ledger"

    def entries(self) -> Entries | None:
        """None for a folder from before there were ledgers, or one copied without hidden files."""
        if self._is_open():
            return Journal(self.folder).entries()
        if not self.path.exists():
            return None
        files = read_versioned(self.path, _FORMAT, _VERSION).get("files")
        if not isinstance(files, dict) or not all(map(_stays_inside, files)):
            raise InputError(f"{self.path} is damaged; delete it.")
        return {name: {str(digest)} for name, digest in files.items()}

    def open(self, entries: Entries) -> None:
        """Have every write below the folder entered from now on. `entries` are those so far."""
        if not self._is_open():
            journal = Journal(self.folder)
            journal.remove()
            (self.folder / JOURNAL).mkdir(parents=True, exist_ok=True)
            journal.enter((name, digest) for name, each in entries.items() for digest in each)
            journal.enter((), page=self.kind)

    def close(self) -> list[str]:
        """Turn the journal into the ledger. Returns the files that someone has removed."""
        files, missing = {}, []
        for name, digests in sorted(Journal(self.folder).entries().items()):
            if not (there := (self.folder / name).exists()) and DISCARDED in digests:
                continue
            if not there:
                missing.append(name)
            elif len(digests) > 1 and (present := file_hash(self.folder / name)) in digests:
                digests = {present}
            files[name] = min(digests - {DISCARDED, UNKNOWN}, default=UNKNOWN)
        with replacing(self.path) as partial:
            stored = {"format": _FORMAT, "version": _VERSION, "files": files}
            partial.write_text(json.dumps(stored, indent=0), newline="\n")
        self._drop_journal()
        return missing

    def forget(self) -> None:
        self._drop_journal()
        self.path.unlink(missing_ok=True)

    def _is_open(self) -> bool:
        return Journal(self.folder).page(self.kind).exists()

    def _drop_journal(self) -> None:
        Journal(self.folder).page(self.kind).unlink(missing_ok=True)  # first, in case of a kill
        Journal(self.folder).remove()


def changed_files(folder: Path, entries: Entries, names: Iterable[str] | None = None) -> list[str]:
    """Those of `names`, or of all, that are there and are known to have been changed."""
    known = [
        name
        for name in (entries if names is None else names)
        if entries.get(name, {UNKNOWN}) != {UNKNOWN} and (folder / name).exists()
    ]
    hashes = threaded_map(file_hash, (folder / name for name in known))
    return sorted(n for n, digest in zip(known, hashes, strict=True) if digest not in entries[n])


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts
