"""The loss that keeps a painter's pen in use while its strokes still do harm."""

import tensorflow as tf


def barrier(logits: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Returns the mean of -log P(up) - log P(down), given the place that each action went to.

    `logits` are `[..., places * 2]`, with up and down in turn, and `actions` index them. An entropy
    bonus has no gradient once the pen is nearly always up, and this log barrier keeps one.
    """
    by_place = tf.reshape(logits, [-1, logits.shape[-1] // 2, 2])
    chosen = tf.gather(by_place, tf.reshape(actions, [-1]) // 2, batch_dims=1)
    return -tf.reduce_mean(tf.reduce_sum(tf.nn.log_softmax(chosen), axis=1))
