"""Where a dataset's inputs were. Paths are relative to it, so that a project can move whole."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import InputError, named


def origins(out: Path, **inputs: Path | str | None) -> dict[str, str]:
    """The note that `origin` reads."""
    found = {}
    for name, path in inputs.items():
        with suppress(ValueError):  # on Windows, another drive
            if path:
                found[name] = Path(os.path.relpath(Path(path).resolve(), out.resolve())).as_posix()
    return found


def origin(folder: Path, inputs: Mapping[str, str], name: str, given: Path | str | None) -> Path:
    """The input called `name`: the user's, or else the one that the dataset noted."""
    if given:
        return Path(given)
    noted = inputs.get(name)
    if not (isinstance(noted, str) and (folder.resolve() / noted).exists()):
        raise InputError(f"the {name} of {folder} cannot be found; give {named(name)}.")
    return (folder.resolve() / noted).resolve()
