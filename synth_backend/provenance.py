"""Whether real fire imagery went into a library, a dataset or weights."""

from collections.abc import Iterable
from typing import Literal

RealFire = Literal["none", "unknown", "real"]


def inherited(ancestors: Iterable[RealFire]) -> RealFire:
    """The provenance of something made from these: `none` only if every one is `none`."""
    found = set(ancestors)
    if "real" in found:
        return "real"
    return "none" if found <= {"none"} else "unknown"
