"""Decoded images, kept up to a limit in bytes."""

import threading
from collections.abc import Callable, Hashable

import numpy as np

Arrays = tuple[np.ndarray, ...]


class Cache:
    """Keeps the first that fit. Epochs visit all in turn, so evicting would gain nothing."""

    def __init__(self, megabytes: int) -> None:
        self._room = megabytes * 10**6
        self._lock = threading.Lock()
        self._kept: dict[Hashable, Arrays] = {}

    def get(self, key: Hashable, load: Callable[[], Arrays]) -> Arrays:
        if (arrays := self._kept.get(key)) is None:
            arrays = load()
            size = sum(array.nbytes for array in arrays)
            with self._lock:
                if size <= self._room and self._kept.setdefault(key, arrays) is arrays:
                    self._room -= size
        return arrays
