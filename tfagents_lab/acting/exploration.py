"""Ways to mix chance into a network's choice. Each gives probabilities for `[..., A]` logits."""

import tensorflow as tf

from tfagents_lab.networks.distributions import allowed


def epsilon_greedy(logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """The best action, or with probability `epsilon`, any that is allowed."""
    return _mix(tf.one_hot(tf.argmax(logits, -1), logits.shape[-1]), logits, epsilon)


def epsilon_soft(logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """One from the softmax, or with probability `epsilon`, any that is allowed."""
    return _mix(tf.nn.softmax(logits), logits, epsilon)


def _mix(own: tf.Tensor, logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """All 0 where no action is allowed."""
    free = tf.cast(allowed(logits), tf.float32)
    each = epsilon / tf.maximum(tf.reduce_sum(free, axis=-1, keepdims=True), 1)
    return free * ((1 - epsilon) * own + each)
