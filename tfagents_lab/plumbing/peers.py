"""The processes that train one run together, and the exchanges between them.

Every process must make the same exchanges in the same order, with arrays of the same shapes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import tensorflow as tf

from tfagents_lab.plumbing import python_calls

T = TypeVar("T")
# It sends the first flat arrays to the processes of these ranks, and fills the second from them.
Exchange = Callable[[Mapping[int, np.ndarray], Mapping[int, np.ndarray]], None]


class Peers:
    """The `size` processes of a run, as that of `rank` sees them. Rank 0 is the chief."""

    def __init__(self, rank: int, size: int, exchange: Exchange) -> None:
        self.rank = rank
        self.size = size
        self._exchange = exchange
        self._others = [other for other in range(size) if other != rank]

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def own(self, items: Sequence[T]) -> Sequence[T]:
        """Returns this process's share of the items."""
        return items[self.rank :: self.size]

    def gather(self, values: np.typing.ArrayLike) -> np.ndarray:
        """Returns every process's values, as `[size, ...]`."""
        values = np.asarray(values)
        rows = np.empty((self.size, values.size), values.dtype)
        rows[self.rank] = values.ravel()
        self._fill_in(list(rows))
        return rows.reshape(self.size, *values.shape)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Returns the sum of a flat array over the processes.

        Each process adds up one slice and hands it to the others, so all get the very same bits.
        """
        slices = np.array_split(np.ascontiguousarray(values), self.size)
        terms = np.empty((self.size, len(slices[self.rank])), values.dtype)
        terms[self.rank] = slices[self.rank]
        self._exchange({n: slices[n] for n in self._others}, {n: terms[n] for n in self._others})
        total = np.empty_like(values)
        sums = np.array_split(total, self.size)
        with np.errstate(all="ignore"):  # A scaled loss overflows now and then.
            terms.sum(axis=0, out=sums[self.rank])
        self._fill_in(sums)
        return total

    def share(self, message: bytes) -> list[bytes]:
        """Returns every process's message. Their lengths may differ."""
        messages = [np.empty(length, np.uint8) for length in self.gather(len(message))]
        messages[self.rank] = np.frombuffer(message, np.uint8)
        self._fill_in(messages)
        return [each.tobytes() for each in messages]

    def send(self, rank: int, message: bytes) -> None:
        """Gives a message to one process, which must call `receive`."""
        self._exchange({rank: np.array([len(message)])}, {})
        self._exchange({rank: np.frombuffer(message, np.uint8)}, {})

    def receive(self, rank: int) -> bytes:
        self._exchange({}, {rank: (length := np.empty(1, int))})
        self._exchange({}, {rank: (message := np.empty(length[0], np.uint8))})
        return message.tobytes()

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the mean of each float32 tensor over the processes. It works in a graph."""
        if self.size == 1 or not tensors:
            return list(tensors)
        flat = _joined(tensors)
        spec = tf.TensorSpec(flat.shape, flat.dtype)
        total = python_calls.call_python(lambda own: [self.sum(own)], [flat], spec)
        return _parted(total / self.size, tensors)

    def each(self, nest: T) -> list[T]:
        """Returns every process's nest of tensors, all of one type. It works in a graph."""
        if self.size == 1 or not (leaves := tf.nest.flatten(nest)):
            return [nest]
        flat = _joined(leaves)
        spec = tf.TensorSpec([self.size, *flat.shape], flat.dtype)
        rows = python_calls.call_python(lambda own: [self.gather(own)], [flat], spec)
        return [tf.nest.pack_sequence_as(nest, _parted(row, leaves)) for row in tf.unstack(rows)]

    def _fill_in(self, parts: Sequence[np.ndarray]) -> None:
        """Sends this process's part to all, and fills each other part from its process."""
        sent = dict.fromkeys(self._others, parts[self.rank])
        self._exchange(sent, {other: parts[other] for other in self._others})


ALONE = Peers(0, 1, lambda sent, received: None)


def _joined(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(each, [each.shape.num_elements()]) for each in tensors], 0)


def _parted(flat: tf.Tensor, like: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    parts = tf.split(flat, [each.shape.num_elements() for each in like])
    return [tf.reshape(part, each.shape) for part, each in zip(parts, like, strict=True)]
