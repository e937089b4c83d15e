"""Dynamic loss scaling (Micikevicius et al., 2018), which keeps float16 gradients in range."""

import keras
import tensorflow as tf

NAME = "loss_scale"
_FIRST_POWER = 15
_LAST_POWER = 24
_UPDATES_TO_DOUBLE = 1000


class LossScale:
    """A power of two. An overflow halves it, and each thousand good updates double it."""

    def __init__(self) -> None:
        first = _FIRST_POWER * _UPDATES_TO_DOUBLE
        self.variable = keras.Variable(first, dtype="int64", trainable=False, name=NAME)

    def factor(self) -> tf.Tensor:
        return 2.0 ** tf.cast(self.variable // _UPDATES_TO_DOUBLE, tf.float32)

    def note(self, overflowed: tf.Tensor) -> None:
        level = self.variable + tf.cast(tf.where(overflowed, -_UPDATES_TO_DOUBLE, 1), tf.int64)
        self.variable.assign(tf.clip_by_value(level, 0, _LAST_POWER * _UPDATES_TO_DOUBLE))
