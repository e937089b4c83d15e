"""Sources of which any example can be had by its number: arrays, and indexable objects."""

import abc
import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfagents_lab.data import stream
from tfagents_lab.data.own import fetching, reader
from tfagents_lab.data.own.reader import TARGETS, Arrays, Reader
from tfagents_lab.errors import InputError

_SCANNED_ROWS = 4096


class Examples(Reader):
    """Reads the examples numbered `rows`, so that a share of them can be held out."""

    def __init__(self, name: str, count: int, batch_size: int) -> None:
        self.name = name
        self.rows = np.arange(count)
        self.batch_size = min(batch_size, count)

    @abc.abstractmethod
    def take(self, rows: np.ndarray, seed: tuple[int, ...] = (0,)) -> Arrays:
        """Returns these examples as one batch. Any augmentation depends on `seed` alone."""

    def classes(self) -> np.ndarray | None:
        """Returns the class of each of `rows`, if the targets plainly are classes."""
        return None

    def split(self, count: int, random: np.random.Generator) -> tuple[Self, Self]:
        """Returns `count` examples, with each class in proportion, and the rest."""
        order = random.permutation(len(self.rows))
        if (classes := self.classes()) is not None:
            order = order[np.argsort(classes[order], kind="stable")]
        turns = ((np.arange(count) + random.random()) * len(order) / count).astype(int)
        chosen = np.isin(np.arange(len(order)), order[turns])
        return self._only(self.rows[chosen]), self._only(self.rows[~chosen])

    def size(self) -> int:
        return len(self.rows)

    def trial(self) -> Arrays:
        return self.take(self.rows[: self.batch_size])

    def in_order(self) -> Iterator[Arrays]:
        for start in range(0, len(self.rows), self.batch_size):
            yield self.take(self.rows[start : start + self.batch_size], (start,))

    def training(self, positions: range, seed: int) -> Iterator[Arrays]:
        return map(functools.partial(self._load, self._order(seed), seed), positions)

    def _order(self, seed: int) -> stream.Order:
        return stream.Order(len(self.rows), [seed])

    def _load(self, order: stream.Order, seed: int, start: int) -> Arrays:
        chosen = [order[position] for position in range(start, start + self.batch_size)]
        return self.take(self.rows[chosen], (seed, start))

    def _only(self, rows: np.ndarray) -> Self:
        part = copy.copy(self)
        part.rows = rows
        part.batch_size = min(self.batch_size, len(rows))
        return part


class ArrayExamples(Examples):
    """Reads arrays, or nests of them, whose first axis counts the examples. It copies none."""

    kind = "arrays"

    def __init__(self, name: str, arrays: Any, batch_size: int) -> None:
        self._arrays = reader.as_batch(arrays, name)
        super().__init__(name, reader.rows_of(self._arrays), batch_size)
        self._digest = reader.digest(self._arrays)
        self._not_finite = _first_not_finite(self._arrays)

    def take(self, rows: np.ndarray, seed: tuple[int, ...] = (0,)) -> Arrays:
        return tf.nest.map_structure(lambda leaf: leaf[rows], self._arrays)

    def classes(self) -> np.ndarray | None:
        targets = self._arrays.get(TARGETS)
        if not isinstance(targets, np.ndarray) or targets.size > len(targets):
            return None
        return targets.ravel()[self.rows] if targets.dtype.kind in "biu" else None

    def trial(self) -> Arrays:
        """Returns the rows most likely to fail, such as that of the highest label, and others."""
        suspects = [row for row, _ in self._not_finite]
        for role, nest in self._arrays.items():
            for leaf in tf.nest.flatten(nest):
                if leaf.dtype.kind in "iu" or (role == TARGETS and leaf.dtype.kind == "f"):
                    suspects += [np.unravel_index(leaf.argmin(), leaf.shape)[0]]
                    suspects += [np.unravel_index(leaf.argmax(), leaf.shape)[0]]
        rows = np.array([*suspects, *self.rows[: self.batch_size]])
        return self.take(rows[: max(self.batch_size, len(suspects))])

    def first_not_finite(self) -> str:
        found = (f"row {row} of the {at} holds NaN or infinity" for row, at in self._not_finite)
        return next(found, "")

    def fingerprint(self) -> str:
        return f"{self._digest} {reader.digest(self.rows)}"


class IndexedExamples(Examples):
    """Reads an object with `__len__` whose `__getitem__` gives one example."""

    kind = "an indexable source of examples"

    def __init__(self, name: str, source: Any, batch_size: int) -> None:
        if not len(source):
            raise InputError(f"{name} has no examples.")
        super().__init__(name, len(source), batch_size)
        self._source = source

    def take(self, rows: np.ndarray, seed: tuple[int, ...] = (0,)) -> Arrays:
        with fetching.seeded(*seed):
            items = [self._source[row] for row in rows.tolist()]
        examples = [reader.as_arrays(reader.by_role(item, self.name), self.name) for item in items]
        try:
            return tf.nest.map_structure(lambda *leaves: np.stack(leaves), *examples)
        except (TypeError, ValueError):
            layouts = [tf.nest.map_structure(reader.shape_of, each) for each in examples]
            other = next(n for n, layout in enumerate(layouts) if layout != layouts[0])
            raise InputError(
                f"{self.name}: example {rows[0]} is {layouts[0]}, but example {rows[other]} is "
                f"{layouts[other]}. Pad them, or give whole batches from a keras.utils.PyDataset."
            ) from None

    def training(self, positions: range, seed: int) -> Iterator[Arrays]:
        return fetching.ahead(functools.partial(self._load, self._order(seed), seed), positions)

    def fingerprint(self) -> str:
        """Returns the rows' numbers, and the first batch's hash unless that differs each time."""
        first, again = (reader.digest(self.trial()) for _ in range(2))
        return f"{reader.digest(self.rows)} {first if first == again else fetching.UNREPEATABLE}"


def _first_not_finite(arrays: Arrays) -> list[tuple[int, str]]:
    """Returns the first such row of each array that has one, with that array's place."""
    found = []
    for place, leaf in reader.places(arrays):
        for start in range(0, len(leaf), _SCANNED_ROWS) if leaf.dtype.kind == "f" else ():
            if not (finite := np.isfinite(leaf[start : start + _SCANNED_ROWS])).all():
                found.append(
                    (start + int(np.unravel_index(finite.argmin(), finite.shape)[0]), place)
                )
                break
    return found
