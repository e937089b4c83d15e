"""Random streams with no state to save: a draw depends on seed, worker and global step alone.

A worker never collects twice at one global step, since its own experience advances the step.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf


class Stream:
    """One worker's source of seeds. `purpose` gives it further, independent ones."""

    def __init__(self, seed: int, worker: int, purpose: int = 0) -> None:
        sequence = np.random.SeedSequence(seed, spawn_key=(worker, purpose))
        self._key = int(sequence.generate_state(1, np.uint64)[0]) >> 2

    def seed(self, step: int) -> tf.Tensor:
        return tf.constant(np.array([self._key, step], np.int64))


class Draws:
    """Independent draws from one seed of a `Stream`, inside a compiled function or outside."""

    def __init__(self, seed: tf.Tensor) -> None:
        self._seed = seed
        self._count = 0

    def uniform(self, shape: Sequence[int]) -> tf.Tensor:
        """Numbers in [0, 1)."""
        self._count += 1
        return tf.random.stateless_uniform(
            shape, self._seed + tf.constant([self._count, 0], "int64")
        )
