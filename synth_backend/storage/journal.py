"""The journal of an unfinished job: the hash of each file, entered before the file appears.

It lies in the output folder, so every thread, process and node finds it from the path that it is
writing. `ledger.py` opens and closes it.
"""

import json
import logging
import os
import platform
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, named
from .hashes import content_hash, file_hash

log = logging.getLogger(__name__)

JOURNAL = ".journal"
# In the place of a hash:
UNKNOWN = "?"  # the file is from before there were ledgers, and may have been changed since
DISCARDED = "-"  # the job itself deletes it

_KEPT_OLD = "Kept %s, which you changed or an older flamesynth wrote; overwriting makes it anew."
_MACHINE = content_hash(platform.node().encode())[:8]


@dataclass(frozen=True)
class Journal:
    folder: Path  # the job's

    @classmethod
    def over(cls, path: Path) -> "Journal | None":
        """That of the unfinished job whose folder holds `path`. Hidden folders hold only caches."""
        for folder in path.parents:
            if (folder / JOURNAL).is_dir() and cls(folder).pages():
                return cls(folder)
            if folder.name.startswith(".") and folder.name != "..":
                break
        return None

    def page(self, name: str) -> Path:
        return self.folder / JOURNAL / f"{name}.partial"

    def pages(self) -> list[Path]:
        return [*(self.folder / JOURNAL).glob("*.partial")]

    def remove(self) -> None:
        for page in self.pages():
            page.unlink(missing_ok=True)
        with suppress(OSError):  # there is none, or the user has a folder of that name
            (self.folder / JOURNAL).rmdir()

    def enter(self, entries: Iterable[tuple[str, str]], page: str | None = None) -> None:
        """Add relative paths with their hashes, by default on this process's own page."""
        # The line break comes first, so that a line cut short by a full disk spoils no other.
        lines = "".join(f"\n{json.dumps(entry)}" for entry in entries)
        with self.page(page or f"{_MACHINE}-{os.getpid()}").open("ab") as file:
            file.write(lines.encode())

    def entries(self) -> dict[str, set[str]]:
        """Every hash that each file has had."""
        found = defaultdict(set)
        for page in self.pages():
            for line in page.read_bytes().splitlines():
                with suppress(ValueError):
                    name, digest = json.loads(line)
                    found[name].add(digest)
        return dict(found)

    def name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def admits(self, path: Path, digest: str) -> bool:
        """Enter a file that is to be written, unless the user's edit of that very file is there."""
        name = self.name(path)
        if path.exists() and (present := file_hash(path)) != digest:
            written = self.entries().get(name, set())
            if present not in written:
                if digest not in written and written != {UNKNOWN}:
                    raise in_the_way(path, changed=bool(written))
                log.warning(_KEPT_OLD if written == {UNKNOWN} else "Kept the changes to %s.", path)
                return False
        self.enter([(name, digest)])
        return True

    def adopt(self, paths: Iterable[Path]) -> None:
        """Take files from before there were ledgers as unchanged, so that they can be replaced."""
        entries = self.entries()
        unknown = (path for path in paths if entries.get(self.name(path)) == {UNKNOWN})
        self.enter((self.name(path), file_hash(path)) for path in unknown)


def in_the_way(path: Path, changed: bool, others: int = 0) -> InputError:
    what = "has been changed since it was written" if changed else "was not made by this command"
    more = f" (the same goes for {others:,} more)" if others else ""
    return InputError(f"{path} {what}{more}; move it away, or choose another {named('out')}.")
