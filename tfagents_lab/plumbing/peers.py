"""The processes that train one run together, and the exchanges between them.

Every process must make the same exchanges in the same order, with arrays of the same shapes.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import tensorflow as tf

from tfagents_lab.plumbing import python_calls

T = TypeVar("T")


class Peers:
    """`all_reduce` sums a flat array over the `size` processes. That of `rank` 0 is the chief."""

    def __init__(
        self, rank: int, size: int, all_reduce: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.rank, self.size, self._all_reduce = rank, size, all_reduce

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def own(self, items: Sequence[T]) -> Sequence[T]:
        """This process's share of them."""
        return items[self.rank :: self.size]

    def gather(self, values: np.typing.ArrayLike) -> np.ndarray:
        """`[size, ...]` every process's values."""
        values = np.asarray(values)
        rows = np.zeros((self.size, *values.shape), values.dtype)
        rows[self.rank] = values
        return self._all_reduce(rows.ravel()).reshape(rows.shape)

    def share(self, message: bytes) -> list[bytes]:
        """Every process's message. Their lengths may differ."""
        ends = np.cumsum(self.gather(len(message)))
        starts = [0, *ends[:-1]]
        # A power of two, as the transport keeps a graph for each length.
        joined = np.zeros(max(8, 1 << int(ends[-1]).bit_length()), np.uint8)
        joined[starts[self.rank] : ends[self.rank]] = np.frombuffer(message, np.uint8)
        whole = self._all_reduce(joined.view(np.int64)).tobytes()
        return [whole[start:end] for start, end in zip(starts, ends, strict=True)]

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Of each float32 tensor over the processes, in one exchange. It works in a graph."""
        if self.size == 1 or not tensors:
            return list(tensors)
        flat = _joined(tensors)
        spec = tf.TensorSpec(flat.shape, flat.dtype)
        total = python_calls.call_python(lambda own: [self._all_reduce(own)], [flat], spec)
        return _parted(total / self.size, tensors)

    def each(self, nest: T) -> list[T]:
        """Every process's nest of tensors, which are all of one type. It works in a graph."""
        if self.size == 1 or not (leaves := tf.nest.flatten(nest)):
            return [nest]
        flat = _joined(leaves)
        spec = tf.TensorSpec([self.size, *flat.shape], flat.dtype)
        rows = python_calls.call_python(lambda own: [self.gather(own)], [flat], spec)
        return [tf.nest.pack_sequence_as(nest, _parted(row, leaves)) for row in tf.unstack(rows)]


ALONE = Peers(0, 1, lambda values: values)


def _joined(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(each, [each.shape.num_elements()]) for each in tensors], 0)


def _parted(flat: tf.Tensor, like: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    parts = tf.split(flat, [each.shape.num_elements() for each in like])
    return [tf.reshape(part, each.shape) for part, each in zip(parts, like, strict=True)]
