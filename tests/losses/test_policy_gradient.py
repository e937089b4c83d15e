import numpy as np
import tensorflow as tf

from tfagents_lab.losses import policy_gradient


def test_the_policy_gradient_reaches_the_log_probability_alone():
    log_probability, advantage = tf.Variable([-1.0, -2.0]), tf.Variable([3.0, -4.0])
    with tf.GradientTape() as tape:
        losses = policy_gradient.policy_gradient(log_probability, advantage)
    gradient, none = tape.gradient(losses, [log_probability, advantage])
    assert (losses.numpy().tolist(), gradient.numpy().tolist(), none) == ([3, -8], [-3, 4], None)


def test_clipping_stops_only_the_changes_that_would_be_rewarded():
    log_probability = tf.Variable(np.log([1.5, 0.5, 1.5, 0.5, 1.1], dtype=np.float32))
    acted, advantage = tf.Variable(tf.zeros(5)), tf.Variable([1.0, 1, -1, -1, 2])
    with tf.GradientTape() as tape:
        losses = policy_gradient.clipped_surrogate(log_probability, acted, advantage, 0.2)
    gradient, *others = tape.gradient(losses, [log_probability, acted, advantage])
    np.testing.assert_allclose(losses, [-1.2, -0.5, 1.5, 0.8, -2.2], rtol=1e-6)
    np.testing.assert_allclose(gradient, [0, -0.5, 1.5, 0, -2.2], rtol=1e-6)
    assert others == [None, None]


def test_standardising_passes_over_reset_steps():
    shares = policy_gradient.shares(tf.constant([True, False, True]))
    found = policy_gradient.standardized(tf.constant([1.0, 99, 5]), shares)
    np.testing.assert_allclose(found[::2], [-1, 1], rtol=1e-6)
