"""Running moments, saved with the weights, by which observations and rewards are standardised."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfagents_lab.plumbing import nests

_EPSILON = 1e-8
_LARGE = 1000  # Numbers in an observation, beyond which a rollout in float64 takes much memory.
LARGEST = 10.0  # In deviations.


class Moments(NamedTuple):
    count: tf.Tensor
    mean: tf.Tensor
    variance: tf.Tensor

    @classmethod
    def of(cls, values: tf.Tensor, weights: tf.Tensor) -> "Moments":
        """Returns the moments of those rows of `values` `[N, ...]` whose weight is 1, not 0."""
        values, weights = tf.cast(values, tf.float64), tf.cast(weights, tf.float64)
        count = tf.reduce_sum(weights)
        shares = tf.reshape(weights, [-1] + [1] * (len(values.shape) - 1)) / tf.maximum(count, 1)
        mean = tf.reduce_sum(shares * values, axis=0)
        return cls(count, mean, tf.reduce_sum(shares * tf.square(values - mean), axis=0))

    @classmethod
    def of_rollout(cls, values: tf.Tensor, valid: tf.Tensor) -> "Moments":
        """Returns those of the valid `[T, B, ...]` values. Pictures go one time step at a time."""
        if len(values.shape) < 4 or values.shape[2:].num_elements() < _LARGE:
            return cls.of(*nests.merge_time((values, valid)))
        zeros = tf.zeros(values.shape[2:], tf.float64)
        start = cls(tf.zeros([], tf.float64), zeros, zeros)
        total, _ = nests.scan(
            lambda old, row: (old.merged(cls.of(*row)), ()), start, (values, valid)
        )
        return total

    def merged(self, other: "Moments") -> "Moments":
        """Returns the moments of both sets of values together (Chan, Golub and LeVeque, 1979)."""
        count = self.count + other.count
        gap = other.mean - self.mean
        share = other.count / tf.maximum(count, 1)
        variance = (1 - share) * (self.variance + share * tf.square(gap)) + share * other.variance
        return Moments(count, self.mean + share * gap, variance)

    def scaled(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the values in deviations, clipped at 10."""
        scale = tf.cast(tf.math.rsqrt(self.variance + _EPSILON), values.dtype)
        return tf.clip_by_value(values * scale, -LARGEST, LARGEST)


@keras.saving.register_keras_serializable(package="tfagents_lab")
class RunningMoments(keras.layers.Layer):
    """Standardises `[B, *shape]` values. Only `absorb` changes it, so evaluation never does.

    A deviation counts as at least `floor`, so that a value which has never varied stays in scale.
    """

    def __init__(self, shape: tuple[int, ...], floor: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor = floor
        self.shape = tuple(shape)
        fixed = {"dtype": "float64", "trainable": False, "autocast": False}
        self.count = self.add_weight(shape=(), initializer="zeros", name="count", **fixed)
        self.mean = self.add_weight(shape=shape, initializer="zeros", name="mean", **fixed)
        self.variance = self.add_weight(shape=shape, initializer="ones", name="variance", **fixed)

    def moments(self) -> Moments:
        return Moments._make(map(keras.ops.convert_to_tensor, self.weights))

    def absorb(self, batch: Moments) -> None:
        for variable, value in zip(self.weights, self.moments().merged(batch), strict=True):
            variable.assign(value)

    def call(self, values: tf.Tensor) -> tf.Tensor:
        moments = self.moments()
        if self.floor:
            moments = moments._replace(variance=tf.maximum(moments.variance, self.floor**2))
        return moments.scaled(values - tf.cast(moments.mean, values.dtype))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shape": self.shape, "floor": self.floor}
