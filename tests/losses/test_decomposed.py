"""DOP's targets, against plain loops over one episode at a time."""

import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.losses import decomposed

unit = st.floats(0, 1, width=32, allow_subnormal=False)


@st.composite
def batches(draw):
    """Rewards, Q, the expected next value, probabilities, and lengths. The padding is NaN."""
    lengths = np.array(draw(st.lists(st.integers(1, 7), min_size=1, max_size=4)))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    filled = np.arange(lengths.max() + draw(st.integers(0, 2)))[:, None] < lengths
    terms = [*random.normal(size=(3, *filled.shape)), random.random(filled.shape)]
    return [np.where(filled, each, np.nan).astype(np.float32) for each in terms], filled


@given(batches(), unit, unit)
def test_td_lambda_targets(batch, discount, mix):
    (r, q, v, _), filled = batch
    found = decomposed.td_lambda_targets(
        *map(tf.constant, (r, q, v, filled)), discount=discount, td_lambda=mix
    )
    for b, length in enumerate(filled.sum(axis=0)):
        for t in range(length):

            def n_step(n, t=t, b=b, length=length):
                last = q[t + n, b] if t + n < length else v[length - 1, b]
                return sum(discount**k * r[t + k, b] for k in range(n)) + discount**n * last

            left = length - t
            shorter = sum((1 - mix) * mix ** (n - 1) * n_step(n) for n in range(1, left))
            expected = shorter + mix ** (left - 1) * n_step(left)
            assert found[t, b].numpy() == pytest.approx(expected, abs=1e-4)
    assert not found.numpy()[~filled].any()


@given(batches(), unit, unit, st.integers(1, 8))
def test_tree_backup_targets(batch, discount, mix, steps):
    (r, q, v, c), filled = batch
    tensors = map(tf.constant, (r, q, v, c, filled))
    found = decomposed.tree_backup_targets(
        *tensors, discount=discount, tree_lambda=mix, steps=steps
    )
    for b, length in enumerate(filled.sum(axis=0)):
        for t in range(length):
            expected = q[t, b]
            for j in range(min(steps, length - t)):
                error = r[t + j, b] + discount * v[t + j, b] - q[t + j, b]
                expected += (discount * mix) ** j * math.prod(c[t + 1 : t + j + 1, b]) * error
            assert found[t, b].numpy() == pytest.approx(expected, abs=1e-4)
    assert not found.numpy()[~filled].any()


def test_a_worked_example_with_no_gradient():
    r, q, v, c = (
        tf.Variable(np.float32(x)[:, None])
        for x in ([1, 0, 2], [1, 2, 3], [1.5, 2.5, 0], [1, 0.5, 0.25])
    )
    filled = tf.ones([3, 1], tf.bool)
    with tf.GradientTape() as tape:
        on = decomposed.td_lambda_targets(r, q, v, filled, discount=0.9, td_lambda=0.5)
        off = decomposed.tree_backup_targets(
            r, q, v, c, filled, discount=0.9, tree_lambda=0.5, steps=3
        )
    np.testing.assert_allclose(on[:, 0], [2.9125, 2.25, 2], rtol=1e-6)
    np.testing.assert_allclose(off[:, 0], [2.3809375, 2.1375, 2], rtol=1e-6)
    assert tape.gradient([on, off], [r, q, v, c]) == [None] * 4


def test_the_actor_loss_weighs_advantages_by_shares_and_moves_only_the_policy():
    policy = tf.Variable([[[[0.25, 0.75], [0.5, 0.5]]], [[[0.0, 0.0], [0.0, 0.0]]]])
    values = tf.Variable([[[[4.0, 0.0], [1.0, 3.0]]], [[[99.0, 9.0], [9.0, 99.0]]]])
    shares, action = tf.Variable([[[0.8, 0.2]]] * 2), tf.zeros([2, 1, 2], tf.int32)
    with tf.GradientTape() as tape:
        loss = decomposed.actor_loss(policy, action, values, shares, tf.constant([[True], [False]]))
    assert float(loss) == pytest.approx(-(0.8 * 3 * math.log(0.25) - 0.2 * math.log(0.5)) / 2)
    to_policy, *others = tape.gradient(loss, [policy, values, shares])
    np.testing.assert_allclose(np.ravel(to_policy), [-4.8, 0, 0.2, 0, 0, 0, 0, 0], atol=1e-6)
    assert others == [None, None]


def test_the_entropy_is_a_mean_over_agents_and_filled_steps():
    policy = tf.constant([[[[0.5, 0.5, 0.0], [0.0, 1.0, 0.0]]], [[[0.2, 0.3, 0.5]] * 2]])
    entropy = decomposed.mean_entropy(policy, tf.constant([[True], [False]]))
    assert float(entropy) == pytest.approx(math.log(2) / 2)
