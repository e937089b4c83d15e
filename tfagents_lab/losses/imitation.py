"""Losses against an expert. Each is per sample, and no gradient flows into the expert's side."""

import tensorflow as tf


def cross_entropy(logits: tf.Tensor, expert: tf.Tensor) -> tf.Tensor:
    """Returns -sum_a expert(a) ln pi(a), `[...]`, from `[..., A]` logits and labels."""
    logits.shape.assert_is_compatible_with(expert.shape)
    return -tf.reduce_sum(tf.stop_gradient(expert) * tf.nn.log_softmax(logits), axis=-1)


def similarity(logits: tf.Tensor, expert: tf.Tensor) -> tf.Tensor:
    """Returns the cosine between the policy's and the expert's `[..., A]` distributions."""
    logits.shape.assert_is_compatible_with(expert.shape)
    policy = tf.math.l2_normalize(tf.nn.softmax(logits), axis=-1)
    return tf.reduce_sum(policy * tf.math.l2_normalize(expert, axis=-1), axis=-1)


def distance_error(estimate: tf.Tensor, distance: tf.Tensor) -> tf.Tensor:
    """Returns (estimate - d)^2 / (d + 1), or 0 where d is -1, which means that there is no way.

    Dividing favours short distances, where an error of one step changes the best action.
    """
    estimate.shape.assert_is_compatible_with(distance.shape)
    distance = tf.stop_gradient(distance)
    return tf.math.divide_no_nan(tf.square(estimate - distance), distance + 1)
