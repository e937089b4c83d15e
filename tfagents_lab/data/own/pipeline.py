"""A `tf.data.Dataset` of batches, whose iterator is saved if TensorFlow can save it."""

import logging
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.data.own import reader
from tfagents_lab.data.own.reader import INPUTS, Arrays, Reader
from tfagents_lab.errors import InputError, RunError

_log = logging.getLogger(__name__)

_FILES = (".index", ".data-00000-of-00001")
_MOST_COUNTED = 1_000_000  # Batches.
_LARGEST_STATE = 2**28  # Bytes. The state holds all of a shuffle buffer, and of a cache in memory.
_PATIENCE = 5.0  # The seconds that a save waits for a batch that is being made.


class Pipeline(Reader):
    """Goes through the data set again and again. Each of n processes takes every n-th batch."""

    kind = "a tf.data.Dataset"

    def __init__(self, name: str, dataset: tf.data.Dataset) -> None:
        self.name = name
        self._dataset = dataset
        self._specs = reader.by_role(dataset.element_spec, name)
        for place, spec in reader.places(self._specs):
            if not isinstance(spec, tf.TensorSpec):
                raise InputError(f"{name}: the {place} are not dense tensors. Pad them.")
            if spec.shape.rank == 0:
                raise InputError(f"{name} yields single examples. Call its .batch().")
        if (first := next(iter(dataset), None)) is None:
            raise InputError(f"{name} has no batches.")
        self._first = reader.as_batch(first, name)
        self.batch_size = reader.rows_of(self._first)
        self._cardinality = int(dataset.cardinality())
        self.is_endless = self._cardinality == tf.data.INFINITE_CARDINALITY
        self._lock = threading.Lock()
        self._iterator: Any = None
        self._number = -1  # That of `_element`, the last one that the iterator gave.
        self._element: Any = None
        self._can_save = True

    def size(self) -> int | None:
        return self._cardinality * self.batch_size if self._cardinality > 0 else None

    def counted_size(self) -> int | None:
        """Returns `size`, for which it may go through the data set once."""
        if self._cardinality == tf.data.UNKNOWN_CARDINALITY:
            _log.info("%s is being counted. A budget in --steps needs no count.", self.name)
            count = sum(1 for _ in self._dataset.take(_MOST_COUNTED))
            self._cardinality = count if count < _MOST_COUNTED else tf.data.INFINITE_CARDINALITY
        return self.size()

    def trial(self) -> Arrays:
        return self._first

    def input_shapes(self) -> list[list[int | None]]:
        pairs = zip(tf.nest.flatten(self._specs[INPUTS]), super().input_shapes(), strict=True)
        return [spec.shape.as_list()[1:] if spec.shape.rank else seen for spec, seen in pairs]

    def in_order(self) -> Iterator[Arrays]:
        return map(self._as_batch, self._dataset)

    def training(self, positions: range, seed: int) -> Iterator[Arrays]:
        first = positions.start // self.batch_size
        stride = positions.step // self.batch_size
        if self._iterator is None:
            if first >= stride and first % stride == 0:
                _log.warning(
                    "%s starts again from its beginning, as its iterator could not be saved. "
                    "Weights, optimizer and step are kept.",
                    self.name,
                )
            self._number = first - first % stride - 1
            self._iterator = iter(self._dataset.repeat())
        for position in positions:
            yield self._as_batch(self._advance_to(position // self.batch_size))

    def fingerprint(self) -> str:
        return f"{int(self._dataset.cardinality())} batches"

    def state(self) -> dict[str, np.ndarray]:
        """Returns the iterator's state, or nothing if it cannot be saved.

        The last batch is in it, since a run may stop after it took that and before it learnt it.
        """
        if self._element is None or not self._can_save or not self._lock.acquire(timeout=_PATIENCE):
            return {}
        try:
            arrays = self._iterator_files()
            for index, leaf in enumerate(tf.nest.flatten(self._element)):
                content = tf.io.serialize_tensor(leaf).numpy()
                arrays[f"batch_{index}"] = np.frombuffer(content, np.uint8)
            return arrays | {"number": np.array(self._number)}
        except (tf.errors.OpError, OSError, OverflowError):
            self._can_save = False
            _log.info(
                "%s has an iterator that cannot be saved, so a resume starts it again.", self.name
            )
            return {}
        finally:
            self._lock.release()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Goes on from a `state`, unless the pipeline is now another."""
        iterator = iter(self._dataset.repeat())
        specs = self._dataset.element_spec
        try:
            with tempfile.TemporaryDirectory() as folder:
                for suffix in _FILES:
                    arrays[f"iterator{suffix}"].tofile(Path(folder, f"iterator{suffix}"))
                tf.train.Checkpoint(iterator=iterator).read(f"{folder}/iterator").assert_consumed()
            leaves = [
                tf.io.parse_tensor(arrays[f"batch_{index}"].tobytes(), spec.dtype)
                for index, spec in enumerate(tf.nest.flatten(specs))
            ]
        except (tf.errors.OpError, KeyError):
            return
        self._iterator = iterator
        self._number = int(arrays["number"])
        self._element = tf.nest.pack_sequence_as(specs, leaves)

    def _iterator_files(self) -> dict[str, np.ndarray]:
        with tempfile.TemporaryDirectory() as folder:
            tf.train.Checkpoint(iterator=self._iterator).write(f"{folder}/iterator")
            paths = [Path(folder, f"iterator{suffix}") for suffix in _FILES]
            if sum(path.stat().st_size for path in paths) > _LARGEST_STATE:
                raise OverflowError
            return {path.name: np.fromfile(path, np.uint8) for path in paths}

    def _advance_to(self, number: int) -> Any:
        with self._lock:
            while self._number < number:
                if (element := next(self._iterator, None)) is None:
                    raise RunError(f"{self.name} is empty when it is read a second time.")
                self._element = element
                self._number += 1
            return self._element

    def _as_batch(self, element: Any) -> Arrays:
        leaves = tf.nest.flatten(reader.by_role(element, self.name))
        return tf.nest.pack_sequence_as(self._first, leaves)
