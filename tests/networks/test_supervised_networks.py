import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.errors import InputError
from tfagents_lab.networks import (
    adversarial,
    albert,
    convnet,
    mobilenet,
    pretrained,
    resnet,
    windows,
)
from tfagents_lab.networks.batch_norm import BatchNorm
from tfagents_lab.networks.hourglass import stacked_hourglass
from tfagents_lab.networks.painter import Painter
from tfagents_lab.networks.unet import unet

RANDOM = np.random.default_rng(0)
SIZES = albert.Sizes(20, 8, 4, 8, 16, 3, 2)


@pytest.mark.parametrize("shape", [(200, 3), (8, 6, 6, 3), (4, 4, 4, 4, 3)])
def test_batch_norm_agrees_with_keras(shape):
    ours, theirs = BatchNorm(), keras.layers.BatchNormalization(momentum=0.9)
    for layer in (ours, theirs):  # Ours would drop the initial statistics.
        layer.build(shape)
        layer.moving_variance.assign([2.0, 2.0, 2.0])
    for training in (True, True, False):
        x = RANDOM.normal(2, 3, shape).astype("float32")
        np.testing.assert_allclose(
            ours(x, training=training), theirs(x, training=training), rtol=0.01, atol=0.01
        )
    np.testing.assert_allclose(ours.moving_mean, theirs.moving_mean, atol=1e-4)


@pytest.mark.parametrize(
    ("build", "inputs", "shape"),
    [
        (lambda: unet(3, 2, 4, [4, 4]), np.ones((1, 4, 6, 2, 2)), (1, 4, 6, 2, 4)),
        (lambda: stacked_hourglass(64, 1, 5, 2, 8), np.ones((1, 64, 64, 1)), (1, 2, 16, 16, 5)),
        (lambda: albert.classifier(SIZES, 3, 0.1, 0.1), np.array([[2, 7, 3, 0]]), (1, 3)),
    ],
    ids=["unet", "hourglass", "albert"],
)
def test_a_network_survives_a_keras_file(build, inputs, shape, tmp_path):
    network = build()
    network.set_weights([RANDOM.uniform(0, 0.2, each.shape) for each in network.weights])
    network.save(tmp_path / "network.keras")
    outputs = keras.saving.load_model(tmp_path / "network.keras")(inputs)
    assert outputs.shape == shape
    np.testing.assert_allclose(outputs, network(inputs), rtol=1e-5)


def test_mobilenet_with_a_weights_file_is_keras_own(tmp_path):
    theirs = keras.applications.MobileNetV2((64, 64, 3), 0.35, include_top=False, weights=None)
    images = RANDOM.uniform(-1, 1, (4, 64, 64, 3)).astype("float32")
    for layer in theirs.layers:
        layer.momentum = 0  # Statistics that fit, or all features would fade to nothing.
    theirs(images, training=True)
    theirs.save_weights(path := tmp_path / "mobile.weights.h5")
    ours = mobilenet.classifier((64, 64, 3), 2, 0.35, stride=32, dropout=0)
    mobilenet.load_pretrained(ours, 0.35, str(path))
    assert np.std(theirs(images)) > 0.1
    np.testing.assert_allclose(ours.get_layer("backbone")(images), theirs(images), atol=0.02)
    with pytest.raises(InputError, match=r"width_multiplier=0\.5"):
        mobilenet.load_pretrained(ours, 0.5, str(path))


def test_albert_shares_its_layer_and_ignores_padding():
    network = albert.classifier(SIZES, 3, 0, 0)
    deeper = albert.classifier(SIZES._replace(num_hidden_layers=9), 3, 0, 0)
    assert network.count_params() == deeper.count_params()
    padded, bare, other = (
        network(np.array([row])) for row in ([2, 9, 3, 0, 0], [2, 9, 3], [2, 8, 3])
    )
    np.testing.assert_allclose(padded, bare, atol=1e-5)
    assert np.abs(other - bare).max() > 1e-3


@given(
    st.lists(st.tuples(st.integers(1, 20), st.integers(1, 9)), min_size=2, max_size=3),
    st.floats(0, 0.6),
)
def test_windows_cover_an_image_of_any_size(axes, overlap):
    sides, size = zip(*axes, strict=True)
    pixels = np.random.default_rng(0).random((*sides, 2), np.float32)

    def infer(batch):
        assert batch.shape[1:-1] == size
        return 2 * batch

    np.testing.assert_allclose(windows.slide(infer, pixels, size, overlap), 2 * pixels, rtol=1e-5)


def test_a_keras_weights_file_may_hold_a_top_but_no_other_layers(tmp_path):
    path = tmp_path / "deeper.weights.h5"
    layers = [keras.layers.Conv1D(2, 1), keras.layers.Conv1D(2, 1), keras.layers.Dense(2)]
    keras.Sequential([keras.Input((2, 2)), *layers]).save_weights(path)
    pretrained.require_none_left_over(path, "two convolutions", 4)
    with pytest.raises(InputError, match="not one convolution: 2 of its weights are left over"):
        pretrained.require_none_left_over(path, "one convolution", 2)


def pixels(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


CANVAS = {"canvas": pixels(1, 8, 8, 1), "target": pixels(1, 8, 8, 1), "action": np.int32([3])}
CANVAS |= {"progress": pixels(1), "memory": pixels(1, 4)}


@pytest.mark.parametrize(
    ("build", "inputs"),
    [
        (lambda: unet(2, 1, 2, [2, 2]), pixels(1, 4, 6, 1)),
        (lambda: unet(3, 1, 2, [2, 2]), pixels(1, 4, 6, 2, 1)),
        (lambda: stacked_hourglass(64, 1, 3, 1, 8), pixels(1, 64, 64, 1)),
        (lambda: adversarial.generator("dcgan", 2, (15, 13, 1), 2), pixels(1, 2)),
        (lambda: adversarial.discriminator("dcgan", (15, 13, 1), 2), pixels(1, 15, 13, 1)),
        (lambda: convnet.classifier((9, 6, 1), 2, [2, 2], 0), pixels(1, 9, 6, 1)),
        (lambda: Painter(4, 2, 2, conditional=True, ink_prior=1), CANVAS),
        pytest.param(
            lambda: resnet.backbone("resnet18", stages=2),
            pixels(1, 32, 40, 3),
            marks=pytest.mark.slow,
        ),
    ],
    ids=[
        "unet",
        "3d unet",
        "hourglass",
        "generator",
        "discriminator",
        "convnet",
        "painter",
        "resnet",
    ],
)
def test_channels_first_in_keras_json_changes_nothing(build, inputs, request):
    usual = build()
    usual(inputs)
    usual.set_weights([RANDOM.uniform(0, 0.3, each.shape) for each in usual.weights])
    wanted = keras.tree.flatten(usual(inputs))
    request.addfinalizer(lambda: keras.config.set_image_data_format("channels_last"))
    keras.config.set_image_data_format("channels_first")
    # An export is built again from its config, under the settings of whoever loads it.
    for network in (build(), type(usual).from_config(usual.get_config())):
        network(inputs)
        network.set_weights(usual.get_weights())
        for ours, theirs in zip(keras.tree.flatten(network(inputs)), wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5)
