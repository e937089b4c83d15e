"""The parts of DQN's loss. `[B, A]` are a batch and its actions."""

import tensorflow as tf


def taken(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Returns the entries of `values` `[..., A]` that `action` `[...]` selects."""
    action.shape.assert_is_compatible_with(values.shape[:-1])
    return tf.reduce_sum(values * tf.one_hot(action, values.shape[-1]), axis=-1)


def dueling(value: tf.Tensor, advantages: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    """Returns Q = V + A - mean A (Wang et al., 2016), from V `[B]`.

    The mean is over `allowed` actions.
    """
    shares = tf.cast(allowed, tf.float32)
    mean = tf.math.divide_no_nan(tf.reduce_sum(shares * advantages, 1), tf.reduce_sum(shares, 1))
    return advantages + (value - mean)[:, None]


def greedy_value(values: tf.Tensor, preferences: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    """Returns the `[B]` values of the most preferred allowed actions, or 0 where none is allowed.

    With the learnt network's Q as `preferences`, this is double Q-learning (van Hasselt, 2016).
    """
    best = tf.argmax(tf.where(allowed, preferences, tf.float32.min), 1, tf.int32)
    return taken(tf.where(allowed, values, 0.0), best)


def n_step_targets(
    rewards: tf.Tensor,
    filled: tf.Tensor,
    terminated: tf.Tensor,
    bootstraps: tf.Tensor,
    discount: float,
) -> tf.Tensor:
    """Returns `[B]` r[0] + ... + discount^(k - 1) r[k - 1] + discount^k bootstrap, with no
    gradient.

    The first k of `rewards` `[B, n]` are `filled`. There is no bootstrap where `terminated` `[B]`.
    """
    terminated.shape.assert_is_compatible_with(bootstraps.shape)
    powers = tf.constant([discount**k for k in range(rewards.shape[1] + 1)], tf.float32)
    sums = tf.reduce_sum(tf.where(filled, rewards * powers[:-1], 0.0), axis=1)
    last = tf.gather(powers, tf.reduce_sum(tf.cast(filled, tf.int32), axis=1))
    return tf.stop_gradient(sums + tf.where(terminated, 0.0, last * bootstraps))


def huber(errors: tf.Tensor) -> tf.Tensor:
    """Returns half of the square up to an error of 1, and grows linearly beyond."""
    sizes = tf.abs(errors)
    return tf.where(sizes < 1, tf.square(errors) / 2, sizes - 0.5)
