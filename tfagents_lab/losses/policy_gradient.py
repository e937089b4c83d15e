"""Policy-gradient losses. Arguments share one shape, and only `log_probability` gets a gradient."""

import tensorflow as tf


def policy_gradient(log_probability: tf.Tensor, advantage: tf.Tensor) -> tf.Tensor:
    """Returns -A ln pi(a) for each sample."""
    log_probability.shape.assert_is_compatible_with(advantage.shape)
    return -tf.stop_gradient(advantage) * log_probability


def clipped_surrogate(
    log_probability: tf.Tensor, acted: tf.Tensor, advantage: tf.Tensor, clip: tf.Tensor | float
) -> tf.Tensor:
    """Returns -min(r A, clip(r, 1 - c, 1 + c) A) per sample (Schulman et al., 2017).

    r = exp(`log_probability` - `acted`), where `acted` is that of the policy that took the action.
    """
    for other in (acted, advantage):
        log_probability.shape.assert_is_compatible_with(other.shape)
    ratio = tf.exp(log_probability - tf.stop_gradient(acted))
    advantage = tf.stop_gradient(advantage)
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)


def shares(valid: tf.Tensor) -> tf.Tensor:
    """Weights under which a sum is the mean over the `valid` samples."""
    weights = tf.cast(valid, tf.float32)
    return weights / tf.maximum(tf.reduce_sum(weights), 1)


def variance(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(weights * tf.square(values - tf.reduce_sum(weights * values)))


def standardized(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return (values - tf.reduce_sum(weights * values)) / (tf.sqrt(variance(values, weights)) + 1e-8)
