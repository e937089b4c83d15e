"""Training data as one endless, seeded sequence, of which any position can be had at once.

The global step is thus all that a resume needs to go on with the very next batch.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfagents_lab.plumbing import python_calls

Example = dict[str, np.ndarray]
Batch = Mapping[str, tf.Tensor]

_AHEAD = 3  # Batches that are loaded at once.
_POOLED_BATCHES = 32


class Order:
    """Each epoch is a new permutation of `size` examples. Batches run on across its end."""

    def __init__(self, size: int, seed: Sequence[int]) -> None:
        self._size = size
        self._seed = seed
        self._epoch = functools.lru_cache(maxsize=2)(self._permutation)

    def __getitem__(self, position: int) -> int:
        epoch, offset = divmod(position, self._size)
        return self._epoch(epoch)[offset]

    def _permutation(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([*self._seed, epoch]).permutation(self._size)


class LengthOrder(Order):
    """Rearranges each stretch of the order into batches of like length, which need less padding."""

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: Sequence[int]) -> None:
        super().__init__(len(lengths), seed)
        self._lengths = lengths
        batches = max(1, min(_POOLED_BATCHES, len(lengths) // (8 * batch_size)))
        self._shape = batches, batch_size
        self._stretch = functools.lru_cache(maxsize=2)(self._rearranged)

    def __getitem__(self, position: int) -> int:
        stretch, offset = divmod(position, self._shape[0] * self._shape[1])
        return self._stretch(stretch)[offset]

    def _rearranged(self, stretch: int) -> np.ndarray:
        size = self._shape[0] * self._shape[1]
        plain = np.array([Order.__getitem__(self, stretch * size + i) for i in range(size)])
        batches = plain[np.argsort(self._lengths[plain], kind="stable")].reshape(self._shape)
        return np.random.default_rng([*self._seed, stretch, 1]).permutation(batches).ravel()


def stacked(examples: Sequence[Example]) -> Example:
    """Returns them as one batch, in which sequences of unequal length are padded with zeros."""
    batch = {}
    for name in examples[0]:
        arrays = [example[name] for example in examples]
        if arrays[0].ndim == 1:
            longest = max(map(len, arrays))
            arrays = [np.pad(array, (0, longest - len(array))) for array in arrays]
        batch[name] = np.stack(arrays)
    return batch


def prefetched(load: Callable[[int], Example], positions: range) -> Iterator[Batch]:
    """Yields `load` of each position, in order, which a `tf.data` pipeline makes ahead."""
    first = load(positions[0])
    specs = {name: tf.TensorSpec([None] * each.ndim, each.dtype) for name, each in first.items()}

    @tf.autograph.experimental.do_not_convert
    def loaded(position: tf.Tensor) -> Batch:
        return python_calls.call_python(
            lambda at: tf.nest.flatten(load(int(at))), [position], specs
        )

    # There is nothing to tune, and the tuner's thread can hold up a run's end for a minute.
    options = tf.data.Options()
    options.autotune.enabled = False
    with tf.device("/CPU:0"):
        pipeline = tf.data.Dataset.range(positions.start, positions.stop, positions.step)
        pipeline = pipeline.with_options(options)
        iterator = iter(pipeline.map(loaded, num_parallel_calls=_AHEAD, deterministic=True))
    try:
        yield from iterator
    except tf.errors.OpError as error:
        raise python_calls.original(error) from None
