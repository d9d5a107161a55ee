"""The classes that a dataset labels, in its own order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from .annotation import FIRE


@dataclass(frozen=True)
class ClassList:
    """A class's place is its number in YOLO. Several of a source's classes may all be `FIRE`."""

    names: tuple[str, ...] = (FIRE,)
    coco_ids: tuple[int, ...] = ()  # one for each name, if the source is COCO

    @classmethod
    def of(cls, names: Iterable[str]) -> "ClassList":
        """A source that names no class at all is one of fire, and shows none."""
        return cls(tuple(names) or (FIRE,))

    @classmethod
    def merged(cls, lists: Iterable["ClassList"]) -> "ClassList":
        """The longest list, followed by the classes that only others have."""
        longest, *rest = sorted(dict.fromkeys(lists), key=lambda each: -len(each.names)) or [cls()]
        return longest.including(*chain.from_iterable(each.names for each in rest))

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "ClassList":
        """From what `record` gave."""
        return cls(tuple(map(str, stored["classes"])), tuple(map(int, stored.get("coco_ids", ()))))

    def including(self, *names: str) -> "ClassList":
        """With those that it lacks at the end, so that every class keeps its number."""
        added = tuple(name for name in dict.fromkeys(names) if name not in self.names)
        first = max(self.coco_ids, default=0) + 1
        ids = self.coco_ids and (*self.coco_ids, *range(first, first + len(added)))
        return ClassList((*self.names, *added), ids)

    @property
    def category_ids(self) -> tuple[int, ...]:
        return self.coco_ids or tuple(range(1, len(self.names) + 1))

    def record(self) -> dict[str, object]:
        """As a job stores it."""
        return {"classes": self.names} | ({"coco_ids": self.coco_ids} if self.coco_ids else {})
