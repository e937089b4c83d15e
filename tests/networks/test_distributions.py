import statistics

import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.networks.distributions import Categorical, Gaussian


def draw(distribution, outputs, count=20_000):
    outputs = {name: tf.tile([values], [count, 1]) for name, values in outputs.items()}
    uniform = tf.random.stateless_uniform([count, distribution.size], [1, 2])
    actions = distribution.sample(outputs, distribution.noise(uniform))
    return actions.numpy(), distribution.log_probability(outputs, actions).numpy(), outputs


def test_choices_come_as_often_as_their_log_probability_says():
    distribution = Categorical([3, 2])
    actions, logs, outputs = draw(distribution, {"logits": [0.0, 1, -1e9, 2, 0.5]})
    _, first, counts = np.unique(actions, axis=0, return_index=True, return_counts=True)
    assert len(counts) == 4
    np.testing.assert_allclose(counts / len(actions), np.exp(logs[first]), atol=0.01)
    assert float(distribution.entropy(outputs)[0]) == pytest.approx(-logs.mean(), abs=0.02)


def test_box_actions_are_normal():
    distribution = Gaussian(2)
    actions, logs, outputs = draw(distribution, {"mean": [1.0, -2], "log_std": [0.0, -1]})
    normals = statistics.NormalDist(1, 1), statistics.NormalDist(-2, np.exp(-1))
    np.testing.assert_allclose(actions.std(axis=0), [1, np.exp(-1)], rtol=0.02)
    density = np.prod([each.pdf(x) for each, x in zip(normals, actions[0], strict=True)])
    assert np.exp(logs[0]) == pytest.approx(density, rel=1e-4)
    assert float(distribution.entropy(outputs)[0]) == pytest.approx(-logs.mean(), abs=0.02)


@pytest.mark.parametrize("distribution", [Categorical([2]), Gaussian(2)])
def test_the_extreme_draws_give_finite_noise(distribution):
    assert np.isfinite(distribution.noise(tf.constant([0, 1 - 2**-23]))).all()
