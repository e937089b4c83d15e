"""A target network, as a copy of the weights that trails behind the learnt ones."""

from collections.abc import Sequence

import keras
import tensorflow as tf

STATISTICS = "target_statistics"


class TargetWeights:
    """They start as a copy of `weights`. After each `every` steps, they close `rate` of the gap.

    So do their copies of batch norm's `statistics`, which a checkpoint may lack.
    """

    def __init__(
        self,
        weights: Sequence[keras.Variable],
        every: int,
        rate: float,
        statistics: Sequence[keras.Variable] = (),
        name: str = "target",
    ) -> None:
        self._every = every
        self._rate = rate
        with keras.name_scope(name):
            self._pairs = [(each, _copy(each)) for each in weights]
            self._waited = keras.Variable(0, dtype="int64", trainable=False, name="waited")
        with keras.name_scope(STATISTICS):
            self._pairs += [(each, _copy(each)) for each in statistics]

    @property
    def variables(self) -> list[keras.Variable]:
        return [*(copy for _, copy in self._pairs), self._waited]

    def in_use(self) -> keras.StatelessScope:
        """Inside it, the networks compute with the target weights."""
        return keras.StatelessScope(self._pairs)

    def catch_up(self) -> None:
        for weight, copy in self._pairs:
            copy.assign(weight)

    def take_over(self) -> None:
        for weight, copy in self._pairs:
            weight.assign(copy)

    def count_step(self, least_rate: tf.Tensor | None = None) -> None:
        """Counts a step of the optimizer, and moves the target weights when that is due."""
        rate = self._rate if least_rate is None else tf.maximum(self._rate, least_rate)

        def move() -> tf.Tensor:
            for weight, copy in self._pairs:
                copy.assign(weight if self._rate == 1 else copy + rate * (weight - copy))
            return tf.zeros_like(waited)

        waited = self._waited + 1
        self._waited.assign(tf.cond(waited >= self._every, move, lambda: waited))


def _copy(weight: keras.Variable) -> keras.Variable:
    name = weight.path.replace("/", "_")
    return keras.Variable(weight.numpy(), dtype=weight.dtype, trainable=False, name=name)
