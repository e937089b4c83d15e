import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.losses import squashing


def test_the_density_has_the_known_value():
    _, log_density = squashing.sample(tf.zeros([1]), tf.zeros([1]), tf.constant([0.5]))
    assert float(log_density) == pytest.approx(-0.80371, abs=1e-5)


@given(st.floats(-1.5, 1.5), st.floats(-2, 0))
def test_the_density_integrates_to_one_over_the_actions(mean, log_std):
    noise = tf.linspace(-6.0, 6.0, 4001)[:, None]
    action, log_density = squashing.sample(0 * noise + mean, 0 * noise + log_std, noise)
    assert np.trapezoid(np.exp(log_density), action[:, 0]) == pytest.approx(1, abs=2e-3)


def test_dimensions_are_summed_and_a_saturated_action_keeps_its_gradient():
    mean, log_std = tf.Variable([[30.0, 0.0]]), tf.Variable([[0.0, 0.0]])
    with tf.GradientTape(persistent=True) as tape:
        action, log_density = squashing.sample(mean, log_std, tf.constant([[0.0, 0.5]]))
    assert float(log_density[0]) == pytest.approx(60 - np.log(4) - 0.91894 - 0.80371, abs=1e-3)
    np.testing.assert_allclose(tape.gradient(log_density, mean), [[2, 2 * np.tanh(0.5)]], 1e-5)
    np.testing.assert_allclose(tape.gradient(action, log_std)[0, 1], 0.5 / np.cosh(0.5) ** 2, 1e-5)
