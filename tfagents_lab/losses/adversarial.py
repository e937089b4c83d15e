"""The two players' losses, of a discriminator's `[B]` scores. Each descends its own."""

from collections.abc import Callable

import tensorflow as tf

JSD = "jsd"  # Any other kind is Wasserstein's (Arjovsky et al., 2017).


def discriminator_loss(kind: str, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    real.shape.assert_is_compatible_with(fake.shape)
    return tf.reduce_mean(
        tf.nn.softplus(-real) + tf.nn.softplus(fake) if kind == JSD else fake - real
    )


def generator_loss(kind: str, fake: tf.Tensor) -> tf.Tensor:
    """Returns its loss, for `jsd` in the form that does not saturate (Goodfellow et al., 2014)."""
    return tf.reduce_mean(tf.nn.softplus(-fake) if kind == JSD else -fake)


def gradient_penalty(
    score: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor, fake: tf.Tensor, uniform: tf.Tensor
) -> tf.Tensor:
    """Returns the mean of (|grad score| - 1)^2, `uniform` `[B]` of the way between `[B, H, W, C]`
    pairs.

    From Gulrajani et al. (2017).
    """
    between = tf.stop_gradient(real + uniform[:, None, None, None] * (fake - real))
    return tf.reduce_mean(tf.square(tf.sqrt(_squared_slopes(score, between) + 1e-12) - 1))


def r1_penalty(score: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor) -> tf.Tensor:
    """Returns the mean of |grad score|^2 at the real pictures (Mescheder et al., 2018)."""
    return tf.reduce_mean(_squared_slopes(score, real))


def _squared_slopes(score: Callable[[tf.Tensor], tf.Tensor], pictures: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(pictures)
        scores = score(pictures)
    return tf.reduce_sum(tf.square(tape.gradient(scores, pictures)), axis=(1, 2, 3))
