"""The mean teacher's loss (Tarvainen and Valpola, 2017)."""

import math

import tensorflow as tf


def loss(student: tf.Tensor, teacher: tf.Tensor) -> tf.Tensor:
    """Returns the mean squared distance between the probabilities of two `[..., C]` logits."""
    student.shape.assert_is_compatible_with(teacher.shape)
    gaps = tf.nn.softmax(student) - tf.stop_gradient(tf.nn.softmax(teacher))
    return tf.reduce_mean(tf.reduce_sum(gaps**2, axis=-1))


def ramp(step: int, length: float) -> float:
    """Grows from near 0, while the teacher knows nothing, to 1 at `length`."""
    return math.exp(-5 * (1 - step / length) ** 2) if step < length else 1.0
