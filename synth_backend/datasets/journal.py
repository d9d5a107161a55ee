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

from ..errors import InputError
from .hashes import content_hash, file_hash

log = logging.getLogger(__name__)

JOURNAL, SET_ASIDE = ".journal", ".replaced"
# In the place of a hash:
UNKNOWN = "?"  # the file is from before there were ledgers, and may have been changed since
DISCARDED = "-"  # the job itself deletes it

_MACHINE = content_hash(platform.node().encode())[:8]


@dataclass(frozen=True)
class Journal:
    folder: Path  # the job's

    @classmethod
    def over(cls, path: Path) -> "Journal | None":
        """That of the unfinished job whose folder holds `path`. Hidden folders hold only caches."""
        for folder in path.parents:
            if (folder / JOURNAL).is_dir():
                return cls(folder)
            if folder.name.startswith(".") and folder.name != "..":
                break
        return None

    def page(self, name: str) -> Path:
        return self.folder / JOURNAL / f"{name}.partial"

    def enter(self, entries: Iterable[tuple[str, str]], page: str | None = None) -> None:
        """Add relative paths with their hashes, by default on this process's own page."""
        # The line break comes first, so that a line cut short by a full disk spoils no other.
        lines = "".join(f"\n{json.dumps(entry)}" for entry in entries)
        with self.page(page or f"{_MACHINE}-{os.getpid()}").open("ab") as file:
            file.write(lines.encode())

    def entries(self) -> dict[str, set[str]]:
        """Every hash that each file has had."""
        found = defaultdict(set)
        for page in (self.folder / JOURNAL).glob("*.partial"):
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
            if present in written:
                pass
            elif digest in written:
                log.warning("Kept your changes to %s.", path)
                return False
            elif written == {UNKNOWN}:
                set_aside(path, self.folder)
                report_set_aside(path, self.folder)
            else:
                raise in_the_way(path, changed=bool(written))
        self.enter([(name, digest)])
        return True


def set_aside(path: Path, folder: Path) -> None:
    """Move a file below `folder` out of sight. It is ours, but nothing tells if it was changed."""
    place = folder / SET_ASIDE / path.relative_to(folder)
    place.parent.mkdir(parents=True, exist_ok=True)
    path.replace(place.with_stem(f"{path.stem}-{file_hash(path)[:8]}"))


def report_set_aside(what: object, folder: Path) -> None:
    log.warning(
        "Nothing shows whether you changed %s, so there is a copy in %s, which you may delete.",
        *(what, folder / SET_ASIDE),
    )


def in_the_way(path: Path, changed: bool, others: int = 0) -> InputError:
    what = "has been changed since it was written" if changed else "was not made by this command"
    more = f" (the same goes for {others:,} more)" if others else ""
    return InputError(f"{path} {what}{more}; move it away, or choose another --out.")
