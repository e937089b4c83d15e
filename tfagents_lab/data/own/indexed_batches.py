"""A `keras.utils.PyDataset`: whole batches by their number, and hooks around each epoch."""

import functools
import itertools
import logging
from collections.abc import Iterator

import keras
import tensorflow as tf

from tfagents_lab.data import stream
from tfagents_lab.data.own import fetching, reader
from tfagents_lab.data.own.reader import INPUTS, Arrays, Reader
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_BATCH, _BEGIN, _END = range(3)  # Each call has random numbers of its own.
_BEGUN = "_tfagents_lab_epochs_begun"  # Kept on the source, which a later run may be given again.


class IndexedBatches(Reader):
    """Takes the batches of each epoch in a new order, as `Model.fit` does.

    The source's state is taken to depend on its epoch hooks alone. A resume therefore calls the
    hooks of all past epochs, with the random numbers that they had.
    """

    kind = "a PyDataset"

    def __init__(self, name: str, source: keras.utils.PyDataset) -> None:
        self.name = name
        self._source = source
        self._count: int | None = source.num_batches
        if self._count == 0:
            raise InputError(f"{name} has no batches.")
        self.is_endless = self._count is None
        self._first = self._fetch(0, 0)
        self.batch_size = reader.rows_of(self._first)

    def size(self) -> int | None:
        return self._count and self._count * self.batch_size

    def trial(self) -> Arrays:
        return self._first

    def input_shapes(self) -> list[list[int | None]]:
        last = self._fetch((self._count or 2) - 1, 0)
        pairs = zip(*(tf.nest.flatten(each[INPUTS]) for each in (self._first, last)), strict=True)
        return [
            tf.TensorShape(one.shape).most_specific_compatible_shape(other.shape).as_list()[1:]
            for one, other in pairs
        ]

    def in_order(self) -> Iterator[Arrays]:
        assert self._count is not None
        with fetching.seeded(_BEGIN):
            self._source.on_epoch_begin()
        yield from fetching.ahead(lambda index: self._fetch(index, index), range(self._count))
        with fetching.seeded(_END):
            self._source.on_epoch_end()

    def training(self, positions: range, seed: int) -> Iterator[Arrays]:
        if self._source.workers > 1:
            _log.info(
                "%s is read by one thread, whatever its workers, so that it repeats.", self.name
            )
        numbers = (position // self.batch_size for position in positions)
        count = self._count or positions.stop
        load = functools.partial(self._load, stream.Order(count, [seed]), seed)
        # No batch is loaded ahead across an epoch's end, where the hooks may change the source.
        for epoch, its_numbers in itertools.groupby(numbers, lambda number: number // count):
            self._enter(epoch, seed)
            yield from fetching.ahead(load, its_numbers)

    def fingerprint(self) -> str:
        return f"{self._count} batches"

    def opening(self) -> str | None:
        """Returns the hash of the first batch of a new source, or None for one already used."""
        first, again = (reader.digest(each) for each in (self._first, self._fetch(0, 0)))
        if first != again:
            return fetching.UNREPEATABLE
        return None if hasattr(self._source, _BEGUN) else first

    def _enter(self, epoch: int, seed: int) -> None:
        begun = getattr(self._source, _BEGUN, 0)
        for following in range(begun if begun <= epoch + 1 else 0, epoch + 1):
            if following:
                with fetching.seeded(_END, seed, following - 1):
                    self._source.on_epoch_end()
            with fetching.seeded(_BEGIN, seed, following):
                self._source.on_epoch_begin()
            setattr(self._source, _BEGUN, following + 1)

    def _load(self, order: stream.Order, seed: int, number: int) -> Arrays:
        return self._fetch(int(order[number]) if self._count else number, seed, number)

    def _fetch(self, index: int, *seed: int) -> Arrays:
        with fetching.seeded(_BATCH, *seed):
            item = self._source[index]
        return reader.as_batch(item, f"{self.name}, batch {index}")
