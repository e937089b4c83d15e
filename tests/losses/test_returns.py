import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfagents_lab.losses import returns


@st.composite
def rollouts(draw):
    """Three `[T, 2]` arrays of numbers, and one of flags."""
    length = draw(st.integers(1, 9))
    numbers = draw(arrays(np.float32, (3, length, 2), elements=st.integers(-9, 9)))
    return *numbers, draw(arrays(bool, (length, 2)))


@given(rollouts(), st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 0.75, 1]))
def test_advantages_equal_the_papers_recursion(rollout, discount, gae_lambda):
    rewards, values, bootstraps, cut = rollout
    cut[-1] = True
    expected, later = np.zeros_like(rewards), 0
    for t in reversed(range(len(cut))):
        following = np.where(cut[t], bootstraps[t], values[(t + 1) % len(cut)])
        error = rewards[t] + discount * following - values[t]
        expected[t] = later = error + discount * gae_lambda * ~cut[t] * later
    tensors = map(tf.constant, (rewards, values, cut, bootstraps))
    found = returns.advantages(*tensors, float(discount), float(gae_lambda))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@given(rollouts())
def test_running_sums_equal_a_plain_loop(rollout):
    values, (running, *_), _, kept = rollout
    sums, carried = returns.running_sums(*map(tf.constant, (values, np.float32(kept), running)))
    for t in range(len(values)):
        np.testing.assert_array_equal(sums[t], running + values[t])
        running = (running + values[t]) * kept[t]
    np.testing.assert_array_equal(carried, running)


def test_no_gradient_flows_through_an_advantage():
    values = tf.Variable([[1.0], [2.0]])
    with tf.GradientTape() as tape:
        found = returns.advantages(values * 1, values, tf.ones([2, 1], bool), values * 1, 0.9, 1.0)
    assert tape.gradient(found, values) is None


def test_vtrace_gives_a_worked_example():
    rewards, values, bootstraps, ratios = np.float32([[1, 0, 2], [1, 2, 3], [0, 0, 4], [2, 0.5, 1]])
    tensors = map(tf.constant, (rewards, values, [False, False, True], bootstraps, ratios))
    targets, advantages = returns.vtrace(*tensors, discount=0.9)
    np.testing.assert_allclose(targets, [4.168, 3.52, 5.6], 1e-6)
    np.testing.assert_allclose(advantages, [3.168, 1.52, 2.6], 1e-6)


@given(rollouts(), st.sampled_from([0.0, 0.75, 1.0]))
def test_vtrace_without_a_lag_is_gae(rollout, trace_lambda):
    rewards, values, bootstraps, cut = rollout
    cut[-1] = True
    tensors = list(map(tf.constant, (rewards, values, cut, bootstraps)))
    expected = returns.advantages(*tensors, 0.5, trace_lambda)
    ones = tf.ones_like(rewards)
    targets, advantages = returns.vtrace(*tensors, ones, discount=0.5, trace_lambda=trace_lambda)
    np.testing.assert_allclose([targets - values, advantages], [expected] * 2, atol=1e-4)
