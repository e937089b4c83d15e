"""Of `[B, ..., C]` logits and `[B, ...]` classes, where a negative class has no label."""

import tensorflow as tf

_SMOOTHING = 1e-5  # A class that is in neither truth nor prediction has a Dice of 1.


def dice_cross_entropy(logits: tf.Tensor, classes: tf.Tensor, dice_weight: float) -> tf.Tensor:
    """Mixes the mean cross-entropy with 1 - soft Dice (Milletari et al., 2016).

    Each class's Dice is taken over the whole batch, as a patch often lacks one.
    """
    logits, truth, known = _flat(logits, classes)
    entropy = -tf.reduce_sum(truth * tf.nn.log_softmax(logits)) / tf.maximum(
        tf.reduce_sum(known), 1
    )
    dice = _dice(tf.nn.softmax(logits) * known, truth)
    return dice_weight * (1 - tf.reduce_mean(dice)) + (1 - dice_weight) * entropy


def foreground_dice(logits: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Returns the Dice score of the likeliest classes, over the whole batch."""
    logits, truth, known = _flat(logits, classes)
    chosen = tf.one_hot(tf.argmax(logits, axis=1), logits.shape[1])
    return tf.reduce_mean(_dice(chosen * known, truth)[1:])


def _flat(logits: tf.Tensor, classes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    logits.shape[:-1].assert_is_compatible_with(classes.shape)
    truth = tf.one_hot(tf.reshape(classes, [-1]), logits.shape[-1])
    return tf.reshape(logits, [-1, logits.shape[-1]]), truth, tf.reduce_sum(truth, 1, keepdims=True)


def _dice(shares: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
    both, either = tf.reduce_sum(shares * truth, 0), tf.reduce_sum(shares**2 + truth, 0)
    return (2 * both + _SMOOTHING) / (either + _SMOOTHING)
