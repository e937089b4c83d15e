import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.compiled import Compiled

OPTIMIZERS = ["rmsprop", "adam", "amsgrad", "sgd"]


class Bench:
    """A kernel and a bias, both 1 at first."""

    def __init__(self, **settings):
        self.weights = [keras.Variable([[1.0]], name="kernel"), keras.Variable([1.0], name="bias")]
        self.updater = Updater(self.weights, OptimizerSettings(**settings))
        self._apply = Compiled(self.updater.apply)

    def apply(self, kernel, bias, rate=1.0):
        gradients = [tf.constant([[kernel]]), None if bias is None else tf.constant([bias])]
        return float(self._apply(gradients, tf.constant(rate)))

    @property
    def values(self):
        return [weight.numpy().item() for weight in self.weights]


@pytest.mark.parametrize(
    ("settings", "applied"),
    [
        ({"clip_norm": 2.5}, [1.5, 2]),
        ({"clip_norm": 3.5, "clip_by": "tensor"}, [3, 3.5]),
        ({"clip_norm": 6}, [3, 4]),
        ({"clip_norm": 0}, [3, 4]),
    ],
)
def test_clipping_and_the_norm_before_it(settings, applied):
    bench = Bench(optimizer="sgd", **settings)
    assert bench.apply(3.0, 4.0) == pytest.approx(5)
    assert bench.values == pytest.approx(1 - np.array(applied))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_weight_decay_spares_biases(optimizer):
    bench = Bench(optimizer=optimizer, weight_decay=0.1)
    bench.apply(0.0, 0.0, rate=0.5)
    assert bench.values == pytest.approx([0.95, 1])


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_changes_nothing(optimizer, bad):
    bench = Bench(optimizer=optimizer)
    slots = [each.numpy() for each in bench.updater.variables]
    assert not np.isfinite(bench.apply(1.0, bad))
    assert bench.values == [1, 1]
    np.testing.assert_equal([each.numpy() for each in bench.updater.variables], slots)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_weight_without_a_gradient_is_skipped(optimizer):
    bench = Bench(optimizer=optimizer)
    bench.apply(1.0, None)
    assert bench.values[0] < 1 == bench.values[1]


@pytest.mark.parametrize("optimizer", ["adam", "amsgrad"])
def test_adam_follows_its_flags(optimizer):
    bench = Bench(optimizer=optimizer, beta1=0.5, beta2=0.6, epsilon=0.2)
    weight, mean, square, largest = 1.0, 0.0, 0.0, 0.0
    for step, gradient in enumerate([3.0, 0.1, -0.2], start=1):
        bench.apply(gradient, 0.0, rate=0.1)
        mean, square = 0.5 * mean + 0.5 * gradient, 0.6 * square + 0.4 * gradient**2
        largest = max(largest, square) if optimizer == "amsgrad" else square
        weight -= 0.1 * np.sqrt(1 - 0.6**step) / (1 - 0.5**step) * mean / (np.sqrt(largest) + 0.2)
    assert bench.values[0] == pytest.approx(weight, rel=1e-5)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_pretrained_weight_moves_as_it_would_at_its_own_rate(optimizer):
    common = {"optimizer": optimizer, "weight_decay": 0.1, "clip_norm": 2}
    mixed = Bench(learning_rate=0.2, pretrained_learning_rate=0.02, **common)
    mixed.updater.mark_pretrained(["kernel"])
    slow, fast = Bench(**common), Bench(**common)
    for gradients, schedule in (((3.0, 4.0), 1), ((-1.0, 0.5), 0.5), ((0.2, -2.0), 0.25)):
        for bench, rate in ((mixed, 0.2), (slow, 0.02), (fast, 0.2)):
            bench.apply(*gradients, rate=rate * schedule)
    assert mixed.values == pytest.approx([slow.values[0], fast.values[1]], rel=1e-6)
    assert slow.values != pytest.approx(fast.values, rel=1e-3)


def test_a_frozen_weight_neither_decays_nor_counts_in_the_norm():
    bench = Bench(optimizer="sgd", weight_decay=0.5, train_only="bias")
    assert float(bench.updater.apply([tf.constant([4.0])], tf.constant(0.5))) == 4
    assert bench.values == [1, -1]
