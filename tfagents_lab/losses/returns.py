"""Sums along time. Every argument is `[T, B, ...]`, time first."""

import tensorflow as tf


def discounted_sums(values: tf.Tensor, decays: tf.Tensor) -> tf.Tensor:
    """Returns x[t] = values[t] + decays[t] x[t + 1], where x[T] = 0.

    Each round doubles the steps that x[t] covers, so the graph has log T rounds and no loop.
    """
    length = values.shape[0]
    reach = 1
    while reach < length:
        padding = [(0, reach)] + [(0, 0)] * (len(values.shape) - 1)
        values += decays * tf.pad(values[reach:], padding)
        decays *= tf.pad(decays[reach:], padding)
        reach *= 2
    return values


def running_sums(
    values: tf.Tensor, decays: tf.Tensor, carried: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns x[t] = values[t] + decays[t - 1] x[t - 1], with `carried` `[B, ...]` as the first
    such term.

    Returns x, and the term that the next rollout carries.
    """
    values = tf.concat([values[:1] + carried, values[1:]], axis=0)
    earlier = tf.concat([decays[:1], decays[:-1]], axis=0)
    sums = tf.reverse(discounted_sums(tf.reverse(values, [0]), tf.reverse(earlier, [0])), [0])
    return sums, decays[-1] * sums[-1]


def advantages(
    rewards: tf.Tensor,
    values: tf.Tensor,
    cut: tf.Tensor,
    bootstraps: tf.Tensor,
    discount: float,
    gae_lambda: float,
) -> tf.Tensor:
    """Returns generalised advantage estimates (Schulman et al., 2016), which pass no gradient.

    No sum runs past a step that is `cut`, as the last must be. The value of what such a step led to
    is in `bootstraps`: 0 after a termination. With a lambda of 1, these are n-step returns less
    `values`.
    """
    for other in (values, cut, bootstraps):
        other.shape.assert_is_compatible_with(rewards.shape)
    values = tf.stop_gradient(values)
    following = tf.where(cut, bootstraps, shifted(values))
    errors = rewards + discount * following - values
    return tf.stop_gradient(discounted_sums(errors, tf.where(cut, 0.0, discount * gae_lambda)))


def vtrace(
    rewards: tf.Tensor,
    values: tf.Tensor,
    cut: tf.Tensor,
    bootstraps: tf.Tensor,
    ratios: tf.Tensor,
    *,
    discount: float,
    trace_lambda: float = 1.0,
    largest_ratio: float = 1.0,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns V-trace's value targets and advantages (Espeholt et al., 2018), without gradients.

    `ratios` are each action's present probability over that with which it was taken. `cut` and
    `bootstraps` are as for `advantages`, which this equals where all ratios are 1.
    """
    for other in (values, cut, bootstraps, ratios):
        other.shape.assert_is_compatible_with(rewards.shape)
    weights = tf.minimum(ratios, largest_ratio)
    errors = rewards + discount * tf.where(cut, bootstraps, shifted(values)) - values
    decays = tf.where(cut, 0.0, discount * trace_lambda)
    corrections = discounted_sums(weights * errors, decays * tf.minimum(ratios, 1.0))
    advantages = weights * (errors + decays * shifted(corrections))
    return tf.stop_gradient(values + corrections), tf.stop_gradient(advantages)


def shifted(values: tf.Tensor) -> tf.Tensor:
    """Returns x[t + 1] in the place of x[t], and zero at the end."""
    return tf.concat([values[1:], tf.zeros_like(values[:1])], axis=0)
