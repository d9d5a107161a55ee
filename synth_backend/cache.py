"""A cache of arrays with a bound on its bytes."""

import threading
from collections.abc import Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache

_OVERHEAD = 500  # bytes for each entry


class ArrayCache:
    """Threads may share it. A copy that is sent to another process starts empty."""

    def __init__(self, most_bytes: int) -> None:
        self._held: LRUCache[Hashable, Any] = LRUCache(most_bytes, _size)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayCache, (self._held.maxsize,)

    def get(self, key: Hashable) -> tuple[np.ndarray, Any] | None:
        with self._lock:
            held: tuple[np.ndarray, Any] | None = self._held.get(key)
        return held

    def put(self, key: Hashable, array: np.ndarray, note: Any = None) -> None:
        """Keep an array, which nobody may change from now on, and a small note with it."""
        if _size((array, note)) <= self._held.maxsize:
            with self._lock:
                self._held[key] = (array, note)


def _size(held: tuple[np.ndarray, Any]) -> int:
    return held[0].nbytes + _OVERHEAD
