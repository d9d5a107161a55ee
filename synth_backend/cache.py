"""A cache of arrays with a bound on its bytes."""

import math
import threading
from collections.abc import Hashable
from typing import Any
from weakref import WeakSet

import numpy as np
from cachetools import LRUCache

_OVERHEAD = 500  # bytes for each entry

_caches: WeakSet["ArrayCache"] = WeakSet()
_budget = math.inf


def limit_caches(most_bytes: float) -> None:
    """Bound this process's caches together. Each gets a share in proportion to its own bound."""
    global _budget
    _budget = most_bytes


class ArrayCache:
    """Threads may share it. A copy that is sent to another process starts empty."""

    def __init__(self, most_bytes: int) -> None:
        self._held: LRUCache[Hashable, Any] = LRUCache(most_bytes, _size)
        self._lock = threading.Lock()
        self._limit = math.inf
        _caches.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayCache, (self._held.maxsize,)

    def limit(self, most_bytes: float) -> None:
        """Hold no more than this from now on, in this process."""
        self._limit = most_bytes

    def get(self, key: Hashable) -> tuple[np.ndarray, Any] | None:
        with self._lock:
            held: tuple[np.ndarray, Any] | None = self._held.get(key)
        return held

    def put(self, key: Hashable, array: np.ndarray, note: Any = None) -> None:
        """Keep an array, which nobody may change from now on, and a small note with it."""
        room = self._held.maxsize
        if _budget < math.inf:
            room *= min(_budget / max(sum(each._held.maxsize for each in _caches), 1), 1)
        room = min(room, self._limit)
        if _size((array, note)) <= room:
            with self._lock:
                self._held[key] = (array, note)
                while self._held.currsize > room:
                    self._held.popitem()


def _size(held: tuple[np.ndarray, Any]) -> int:
    return held[0].nbytes + _OVERHEAD
