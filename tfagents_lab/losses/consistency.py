"""The losses by which a student agrees with its mean teacher (Tarvainen and Valpola, 2017)."""

import math

import tensorflow as tf


def squared(student: tf.Tensor, teacher: tf.Tensor) -> tf.Tensor:
    """Returns the mean squared distance between the probabilities of two `[..., C]` logits.

    The paper averages over classes too, and so gives weights that are C times ours.
    """
    student.shape.assert_is_compatible_with(teacher.shape)
    gaps = tf.nn.softmax(student) - tf.stop_gradient(tf.nn.softmax(teacher))
    return tf.reduce_mean(tf.reduce_sum(gaps**2, axis=-1))


def cross_entropy(student: tf.Tensor, teacher: tf.Tensor) -> tf.Tensor:
    """Returns the mean cross-entropy from the teacher's probabilities to the student's.

    Unlike the squared distance, it has a gradient where the student is sure and wrong.
    """
    student.shape.assert_is_compatible_with(teacher.shape)
    targets = tf.stop_gradient(tf.nn.softmax(teacher))
    return -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(student), axis=-1))


def aligned(logits: tf.Tensor, shares: tf.Tensor, rounds: int = 3) -> tf.Tensor:
    """Shifts each class of `[B, C]` logits, so that its mean probability nears its `[C]` share.

    This is distribution alignment (Berthelot et al., 2020), within one batch.
    """
    for _ in range(rounds):
        means = tf.reduce_mean(tf.nn.softmax(logits), axis=0)
        logits += tf.math.log(shares + 1e-6) - tf.math.log(means + 1e-6)
    return logits


def ramp(step: int, length: float) -> float:
    """Grows from near 0, while the teacher knows nothing, to 1 at `length`."""
    return math.exp(-5 * (1 - step / length) ** 2) if step < length else 1.0
