"""Actions that tanh squashes into -1 to 1, as SAC and TD3 take them. Tensors are `[..., A]`."""

import math

import tensorflow as tf

LOG_STD_RANGE = (-20.0, 2.0)


def sample(mean: tf.Tensor, log_std: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a = tanh(u), where u = mean + std noise, and its `[...]` log density.

    Gradients pass through both (Haarnoja et al., 2018). The density is divided by the slope of
    tanh, whose log is taken as 2 (log 2 - u - softplus(-2u)), which is exact where a rounds to 1.
    """
    for other in (log_std, noise):
        other.shape.assert_is_compatible_with(mean.shape)
    drawn = mean + tf.exp(log_std) * noise
    normal = -tf.square(noise) / 2 - log_std - math.log(2 * math.pi) / 2
    log_slope = 2 * (math.log(2) - drawn - tf.nn.softplus(-2 * drawn))
    return tf.tanh(drawn), tf.reduce_sum(normal - log_slope, axis=-1)


def perturbed(mean: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """Returns tanh(mean) + noise, clipped to the bounds."""
    return tf.clip_by_value(tf.tanh(mean) + noise, -1.0, 1.0)
