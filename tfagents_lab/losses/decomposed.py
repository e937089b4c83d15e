"""DOP's targets and actor loss (Wang et al., 2021), for batches of padded episodes.

Tensors begin with `[T, B]`, and n is the number of agents. What is not `filled` is padding, which
has no effect on a step that is. Targets pass no gradient.
"""

import tensorflow as tf

from tfagents_lab.losses.q_learning import taken
from tfagents_lab.losses.returns import shifted


def mixed(values: tf.Tensor, shares: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """Returns Q_tot = sum over i of k_i Q_i + b, from `[..., n]` values and shares k."""
    return tf.reduce_sum(shares * values, axis=-1) + bias


def filled_mean(values: tf.Tensor, filled: tf.Tensor) -> tf.Tensor:
    filled.shape.assert_is_compatible_with(values.shape)
    count = tf.maximum(tf.reduce_sum(tf.cast(filled, tf.float32)), 1.0)
    return tf.reduce_sum(tf.where(filled, values, 0.0)) / count


def td_lambda_targets(
    reward: tf.Tensor,
    values: tf.Tensor,
    next_expected: tf.Tensor,
    filled: tf.Tensor,
    *,
    discount: float,
    td_lambda: float,
) -> tf.Tensor:
    """Returns G[t] = r[t] + discount ((1 - lambda) Q[t + 1] + lambda G[t + 1]), with `values` as Q.

    An episode's last step bootstraps from `next_expected`, the policy's expected value after each
    step, which is 0 after a termination.
    """
    for other in (values, next_expected, filled):
        other.shape.assert_is_compatible_with(reward.shape)
    goes_on = shifted(filled)
    own = reward + discount * tf.where(goes_on, (1 - td_lambda) * shifted(values), next_expected)
    terms = tf.where(filled, own, 0.0), tf.where(goes_on, discount * td_lambda, 0.0)
    targets = tf.scan(
        lambda later, now: now[0] + now[1] * later, terms, tf.zeros_like(own[0]), reverse=True
    )
    return tf.stop_gradient(targets)


def tree_backup_targets(
    reward: tf.Tensor,
    values: tf.Tensor,
    next_expected: tf.Tensor,
    probabilities: tf.Tensor,
    filled: tf.Tensor,
    *,
    discount: float,
    tree_lambda: float,
    steps: int,
) -> tf.Tensor:
    """Returns y[t] = Q[t] + the sum over j < steps of (discount lambda)^j c[t + 1] ... c[t + j] d[t
    + j].

    d = r + discount next_expected - Q. `probabilities` c are the present policy's, of the joint
    actions that were taken.
    """
    for other in (values, next_expected, probabilities, filled):
        other.shape.assert_is_compatible_with(reward.shape)
    errors = tf.where(filled, reward + discount * next_expected - values, 0.0)
    decays = discount * tree_lambda * shifted(tf.where(filled, probabilities, 0.0))
    sums = errors
    for _ in range(steps - 1):
        sums = errors + decays * shifted(sums)
    return tf.stop_gradient(tf.where(filled, values, 0.0) + sums)


def actor_loss(
    policy: tf.Tensor, action: tf.Tensor, values: tf.Tensor, shares: tf.Tensor, filled: tf.Tensor
) -> tf.Tensor:
    """Returns the mean over steps and agents of -k_i (Q_i(u_i) - E Q_i) log pi_i(u_i).

    `policy` and `values` are `[T, B, n, A]`. The gradient flows through the logarithm alone.
    """
    advantages = taken(values, action) - tf.reduce_sum(policy * values, axis=-1)
    log_probability = tf.math.log(taken(policy, action) + 1e-10)
    weights = tf.stop_gradient(shares * advantages)
    return -filled_mean(tf.reduce_mean(weights * log_probability, axis=-1), filled)


def mean_entropy(policy: tf.Tensor, filled: tf.Tensor) -> tf.Tensor:
    """Returns the mean entropy of a `[T, B, n, A]` policy, over steps and agents."""
    entropies = -tf.reduce_sum(policy * tf.math.log(policy + 1e-10), axis=-1)
    return filled_mean(tf.reduce_mean(entropies, axis=-1), filled)
