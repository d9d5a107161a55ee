"""How long jobs report their progress."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


class Progress(Protocol):
    """Passes `items` through while it shows how many of `total` units are done."""

    def __call__(self, items: Iterable[Item], total: int, unit: str) -> Iterable[Item]: ...


def console_progress(items: Iterable[Item], total: int, unit: str) -> Iterable[Item]:
    """A bar on stderr."""
    return tqdm(items, total=total, disable=not total, unit=unit, leave=False, mininterval=0.5)
