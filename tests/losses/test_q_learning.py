import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.acting import exploration
from tfagents_lab.losses import q_learning
from tfagents_lab.networks.distributions import FORBIDDEN

ALLOWED = tf.constant([[True, True, False], [False, False, False]])


def test_n_step_targets_stop_with_their_episode_and_pass_no_gradient():
    rewards, bootstraps = tf.constant([[1.0, 2, 4]] * 3), tf.Variable([8.0, 8, 8])
    filled = tf.sequence_mask([3, 2, 2], 3)
    with tf.GradientTape() as tape:
        terminated = tf.constant([False, False, True])
        targets = q_learning.n_step_targets(rewards, filled, terminated, bootstraps, 0.5)
    assert targets.numpy().tolist() == [1 + 1 + 1 + 1, 1 + 1 + 2, 1 + 1]
    assert tape.gradient(targets, bootstraps) is None


def test_the_greedy_value_is_that_of_the_preferred_allowed_action():
    values, preferences = tf.constant([[1.0, 2, 9]] * 2), tf.constant([[5.0, 4, 9]] * 2)
    assert q_learning.greedy_value(values, values, ALLOWED).numpy().tolist() == [2, 0]
    assert q_learning.greedy_value(values, preferences, ALLOWED).numpy().tolist() == [1, 0]


def test_dueling_centres_the_allowed_advantages():
    advantages = tf.constant([[1.0, 3, FORBIDDEN], [FORBIDDEN] * 3])
    values = q_learning.dueling(tf.constant([10.0, 10]), advantages, ALLOWED).numpy()
    assert values[0, :2].tolist() == [9, 11] and np.isfinite(values).all()


def test_huber():
    assert q_learning.huber(tf.constant([-3, -0.5, 1])).numpy().tolist() == [2.5, 0.125, 0.5]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [(exploration.epsilon_greedy, [0.1, 0.9, 0]), (exploration.epsilon_soft, [0.3, 0.7, 0])],
)
def test_exploration_stays_within_the_mask(rule, expected):
    logits = tf.where(ALLOWED, tf.math.log([1.0, 3, 9]), FORBIDDEN)
    np.testing.assert_allclose(rule(logits, 0.2), [expected, [0, 0, 0]], atol=1e-6)
