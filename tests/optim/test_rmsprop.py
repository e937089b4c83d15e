import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.errors import InputError
from tfagents_lab.optim.rmsprop import RMSProp
from tfagents_lab.optim.updater import Updater


@given(
    rate=st.floats(1e-4, 0.1),
    decay=st.floats(0.5, 0.999),
    momentum=st.floats(0, 0.9),
    epsilon=st.floats(1e-8, 0.5),
    start=st.sampled_from([0.0, 1.0]),
    seed=st.integers(0, 99),
)
def test_updates_follow_the_formula(rate, decay, momentum, epsilon, start, seed):
    weight, *gradients = np.random.default_rng(seed).normal(size=(6, 2, 3)).astype(np.float32)
    variable, optimizer = keras.Variable(weight), RMSProp(rate, decay, momentum, epsilon, start)
    mean_square, velocity = start, 0.0
    for gradient in gradients:
        optimizer.apply([tf.constant(gradient)], [variable])
        mean_square = decay * mean_square + (1 - decay) * gradient**2
        velocity = momentum * velocity + rate * gradient / np.sqrt(mean_square + epsilon)
        weight = weight - velocity
        np.testing.assert_allclose(variable.numpy(), weight, atol=1e-5)


@pytest.mark.parametrize("form", ["tensorflow", "pytorch"])
def test_debiased_it_is_adam_without_a_mean(form):
    first, *gradients = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
    weights = keras.Variable(first), keras.Variable(first)
    ours = RMSProp(0.1, 0.99, epsilon=1e-12, form=form, debias=True)
    adam = keras.optimizers.Adam(0.1, beta_1=0.0, beta_2=0.99, epsilon=1e-12)
    for gradient in gradients:
        for optimizer, weight in zip((ours, adam), weights, strict=True):
            optimizer.apply([tf.constant(gradient)], [weight])
        np.testing.assert_allclose(*(weight.numpy() for weight in weights), atol=1e-5)


def test_the_pytorch_form_takes_the_steps_that_pytorch_took():
    """The values are those of `torch.optim.RMSprop` 2.13, with the same settings and gradients."""
    flags = {"rmsprop_form": "pytorch", "momentum": 0.9, "epsilon": 0.1, "l2_decay": 0.5}
    weight = keras.Variable([1.0, -2.0])
    updater = Updater([weight], OptimizerSettings(**flags))
    for rate, gradient in ((0.1, [0.5, 0.1]), (0.02, [-1.0, 0.3]), (0.05, [0.2, 2.0])):
        updater.apply([tf.constant(gradient)], tf.constant(rate))
    np.testing.assert_allclose(weight.numpy(), [0.329867, -1.345613], rtol=1e-5)


def test_it_works_in_keras_fit_and_is_saved_with_a_model(tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(RMSProp(0.05, decay=0.9, momentum=0.5), "mse")
    inputs = np.linspace(-1, 1, 64)[:, None]
    assert model.fit(inputs, 2 * inputs, epochs=30, verbose=0).history["loss"][-1] < 0.02
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras").optimizer
    assert (type(loaded), loaded.decay, loaded.momentum) == (RMSProp, 0.9, 0.5)
    for kept, original in zip(loaded.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(kept.numpy(), original.numpy())


@pytest.mark.parametrize("size", [1e-5, 1, 1e3])
def test_the_averaged_form_moves_by_its_rate_whatever_the_gradients_size(size):
    weight = keras.Variable([0.0])
    updater = Updater([weight], OptimizerSettings(rmsprop_form="averaged", clip_norm=0))
    for _ in range(20):
        updater.apply([tf.constant([size], tf.float32)], tf.constant(0.01))
    assert weight.numpy()[0] == pytest.approx(-0.01 * sum(1 - 0.9 ** np.arange(1, 21)), rel=1e-3)


def test_the_averaged_form_is_refused_over_saved_flags_that_would_undo_it():
    with pytest.raises(InputError, match="needs --rmsprop_debias"):
        OptimizerSettings(rmsprop_form="averaged").over(OptimizerSettings().as_text())
