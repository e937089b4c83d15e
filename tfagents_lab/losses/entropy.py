"""Entropy from logits, which stays finite however sure the policy is."""

import tensorflow as tf


def categorical_entropy(logits: tf.Tensor) -> tf.Tensor:
    """Returns -sum_a pi(a) ln pi(a), `[...]`, from `[..., A]` logits."""
    log_policy = tf.nn.log_softmax(logits)
    return -tf.reduce_sum(tf.exp(log_policy) * log_policy, axis=-1)
