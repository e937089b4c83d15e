"""DAgger's data set: the newest labelled steps, in a ring of tensors that a graph can update."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.plumbing import nests


class Aggregate(NamedTuple):
    samples: Any  # Nested `[capacity, ...]`.
    added: tf.Tensor  # How many there have ever been.

    @classmethod
    def empty(cls, like: Any, capacity: int) -> "Aggregate":
        """Makes room for `capacity` rows of the nested `[B, ...]` tensors `like`."""
        samples = tf.nest.map_structure(
            lambda leaf: tf.zeros([capacity, *leaf.shape[1:]], leaf.dtype), like
        )
        return cls(samples, tf.constant(0, tf.int64))

    @property
    def capacity(self) -> int:
        return tf.nest.flatten(self.samples)[0].shape[0]

    def add(self, samples: Any, kept: tf.Tensor) -> "Aggregate":
        """Returns a copy in which the `kept` samples, at most `capacity`, replace the oldest."""
        chosen = tf.where(kept)[:, 0]
        count = tf.size(chosen, tf.int64)
        rows = (self.added + tf.range(count)) % self.capacity
        updated = nests.scatter(self.samples, rows, nests.gather(samples, chosen))
        return Aggregate(updated, self.added + count)

    def sample(self, uniform: tf.Tensor) -> Any:
        """Returns one stored row for each of the `[N]` uniform numbers."""
        size = tf.cast(tf.minimum(self.added, self.capacity), tf.float64)
        return nests.gather(self.samples, tf.cast(tf.cast(uniform, tf.float64) * size, tf.int32))
