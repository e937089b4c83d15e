import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.networks.gated_attention import GatedAttention

SIZES = {"words": 5, "times": 4, "actions": 3, "gru": 6, "width": 8, "lstm": 4}


def batch(size=(15, 22)):
    random = np.random.default_rng(0)
    inputs = {
        "image": random.integers(256, size=(4, *size, 3), dtype=np.uint8),
        "instruction": np.int32([[1, 2, 0], [3, 4, 5], [2, 0, 0], [5, 1, 0]]),
        "time": np.int32([0, 1, 2, 3]),
        "memory": random.random((4, 8), np.float32),
    }
    return tf.nest.map_structure(tf.constant, inputs)


def network(**more):
    keras.utils.set_random_seed(0)
    return GatedAttention(**{"convolutions": [(4, 4, 2), (5, 3, 2)], **SIZES, **more})


@pytest.mark.parametrize(("gated", "bearings"), [(True, 0), (False, 0), (True, 2)])
def test_every_weight_learns_and_the_network_is_saved_whole(gated, bearings, tmp_path):
    made = network(gated=gated, bearings=bearings, decoder=True)
    with tf.GradientTape() as tape:
        outputs = made(batch())
    gradients = zip(made.weights, tape.gradient(outputs, made.weights), strict=True)
    assert [weight.path for weight, gradient in gradients if gradient is None] == []
    made.save(tmp_path / "network.keras")
    loaded = keras.models.load_model(tmp_path / "network.keras")
    np.testing.assert_equal(
        *({n: x.numpy() for n, x in o.items()} for o in (loaded(batch()), outputs))
    )


def test_padding_does_not_count_and_a_shut_gate_hides_the_image():
    made, inputs = network(), batch()
    padded = inputs | {"instruction": tf.pad(inputs["instruction"], [[0, 0], [0, 2]])}
    other = inputs | {"image": inputs["image"][::-1]}
    np.testing.assert_allclose(made(inputs)["value"], made(padded)["value"], atol=1e-6)
    assert not np.allclose(made(inputs)["value"], made(other)["value"])
    made.gate.bias.assign([-50.0] * 5)
    np.testing.assert_allclose(made(inputs)["value"], made(other)["value"], atol=1e-6)


def test_the_decoder_rebuilds_the_originals_image_size_and_every_step_has_an_error():
    made = network(convolutions=[(4, 8, 4), (4, 4, 2), (4, 4, 2)], decoder=True)
    inputs = batch((168, 300))
    made(inputs)
    assert made.vision(inputs["image"]).shape == (4, 8, 17, 4)
    errors = (made.reconstruct(inputs["image"]).numpy() - inputs["image"].numpy() / 255) ** 2
    replayed = made.unroll(inputs, inputs["memory"][:2], tf.zeros([2, 2], tf.bool))
    np.testing.assert_allclose(replayed["reconstruction_error"], errors.mean((1, 2, 3)), rtol=1e-3)


@pytest.mark.parametrize("bearings", [0, 2])
def test_a_replay_gives_what_the_steps_did(bearings):
    made, inputs = network(bearings=bearings), batch()
    first = made({name: leaf[:2] for name, leaf in inputs.items()})
    second = made({name: leaf[2:] for name, leaf in inputs.items()} | {"memory": first["memory"]})
    replayed = made.unroll(inputs, inputs["memory"][:2], tf.zeros([2, 2], tf.bool))
    np.testing.assert_allclose(replayed["value"], [*first["value"], *second["value"]], atol=1e-5)


def test_an_image_too_small_for_the_convolutions_is_refused():
    with pytest.raises(InputError, match="Convolution 2 has a kernel of 3 and is given 2 x 3"):
        network()(batch((6, 8)))
