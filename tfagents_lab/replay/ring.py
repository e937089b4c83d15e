"""A table that keeps its newest records."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

_CHUNK_BYTES = 2**26  # So that saving and loading need little memory besides the table's own.


class Ring:
    """Records have serial numbers, which are never used again. It holds `begin` up to `end`.

    `like` has an array for each column, of one record's shape and type.
    """

    def __init__(self, capacity: int, like: Mapping[str, np.ndarray]) -> None:
        self.capacity = capacity
        self.begin = 0
        self.end = 0
        self._columns = {
            name: np.zeros((capacity, *each.shape), each.dtype) for name, each in like.items()
        }

    def grow(self, count: int) -> None:
        """Makes room for new records by giving up the oldest. Their columns are yet to be set."""
        self.end += count
        self.begin = max(self.begin, self.end - self.capacity)

    def read(self, name: str, serials: np.ndarray) -> np.ndarray:
        """Returns these records' values. One that is not held reads as some other."""
        return self._columns[name].take(serials % self.capacity, axis=0)

    def write(self, name: str, serials: np.ndarray, values: ArrayLike) -> None:
        self._columns[name][serials % self.capacity] = values

    def find(self, name: str) -> np.ndarray:
        """Returns the records whose flag of this name is set, oldest first."""
        return np.sort(self.serials_at(np.flatnonzero(self._columns[name])))

    def serials_at(self, places: np.ndarray) -> np.ndarray:
        """Returns the records that lie at these indices of the columns."""
        return self.begin + (places - self.begin) % self.capacity

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns views of all that it holds, in chunks named `column/first serial`."""
        chunks = {"held": np.array([self.begin, self.end])}
        for name, column in self._columns.items():
            size = math.ceil(_CHUNK_BYTES / max(1, column[:1].nbytes))
            serial = self.begin
            while serial < self.end:
                place = serial % self.capacity
                chunks[f"{name}/{serial}"] = column[place : place + min(size, self.end - serial)]
                serial += len(chunks[f"{name}/{serial}"])
        return chunks

    def load(self, chunks: Mapping[str, np.ndarray]) -> None:
        """Fills a new ring from the `arrays` of one of any capacity, as far as the newest fit."""
        first, self.end = map(int, chunks["held"])
        if not 0 <= first <= self.end:
            raise ValueError(f"it holds records {first} to {self.end}")
        self.begin = max(first, self.end - self.capacity)
        for name, column in self._columns.items():
            serial = first
            while serial < self.end:
                chunk = chunks[f"{name}/{serial}"]
                if not len(chunk) or chunk.shape[1:] != column.shape[1:]:
                    raise ValueError(f"its {name} has shape {chunk.shape}")
                given_up = max(0, self.begin - serial)
                self.write(name, serial + np.arange(given_up, len(chunk)), chunk[given_up:])
                serial += len(chunk)
