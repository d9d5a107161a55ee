"""Replacing a result. The new one is made in a hidden folder, and moves in once it is whole."""

import logging
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from .hashes import file_hash
from .journal import UNKNOWN, in_the_way
from .ledger import Entries, Ledger, changed_files

log = logging.getLogger(__name__)

STAGING = ".staging"
MOVING = ".moving"  # what the staging folder is called from the moment that its files may move

_SET_ASIDE = ".replaced"
_VOUCHERS = (".json", ".jsonl", ".yaml", ".csv")  # files that tell a reader that others are there


def require_unchanged(out: Path, old: Entries) -> None:
    if changed := changed_files(out, old):
        raise in_the_way(out / changed[0], changed=True, others=len(changed) - 1)


def move_in(ledger: Ledger, old: Entries, staged: Path, marker: str) -> None:
    """Replace the `old` files of the ledger's folder by those in `staged`, or else change nothing.

    If this is interrupted, the folder reads as unfinished, and the same call completes it.
    """
    out, new = ledger.folder, Ledger(staged, ledger.kind)
    entries = new.entries()
    if entries is None:  # the ledger is the last to move
        if any(path.is_file() for path in staged.rglob("*")):
            raise in_the_way(staged, changed=False)
        shutil.rmtree(staged)
        return
    coming = {name for name in entries if (staged / name).exists()}
    going = {n: old[n] for n in old if (n in coming or n not in entries) and (out / n).exists()}
    require_unchanged(out, going)
    if clashes := sorted(name for name in coming - going.keys() if (out / name).exists()):
        raise in_the_way(out / clashes[0], changed=False, others=len(clashes) - 1)

    staged = staged.rename(out / MOVING)
    ledger.open(old)  # so that after a kill the old files are still known for ours
    # The marker is never absent, and files that vouch for others go first and come last.
    leaving = sorted(going.keys() - {marker}, key=lambda name: not name.endswith(_VOUCHERS))
    unknown = [name for name in leaving if going[name] == {UNKNOWN}]
    set_aside([out / n for n in unknown if file_hash(out / n) not in entries.get(n, ())], out)
    for name in leaving:
        (out / name).unlink(missing_ok=True)
    for name in sorted(coming, key=lambda name: (name != marker, name.endswith(_VOUCHERS))):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, out / name)
    ledger.forget()
    (staged / new.path.name).replace(ledger.path)
    shutil.rmtree(staged)
    remove_empty_folders(out, going)


def set_aside(paths: Collection[Path], folder: Path) -> None:
    """Move files below `folder` out of sight: they are ours, but may have been changed."""
    for path in paths:
        place = folder / _SET_ASIDE / path.relative_to(folder)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, place.with_stem(f"{path.stem}-{file_hash(path)[:8]}"))
    if paths:
        log.warning(
            "Nothing shows whether you changed the files that are replaced, so they are kept in "
            "%s, which you may delete.",
            folder / _SET_ASIDE,
        )


def remove_empty_folders(out: Path, names: Iterable[str]) -> None:
    """Those that held these files."""
    folders = {out / up for name in names for up in Path(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds other files
            folder.rmdir()
