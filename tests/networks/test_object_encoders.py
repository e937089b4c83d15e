import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.acting.policy import Policy
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.objects import BaselineEncoder, RelationGraphEncoder
from tfagents_lab.networks.visual_transformer import TransformerEncoder, position_code

SIZES = {"classes": 5, "actions": 6, "width": 8}
ENCODERS = {
    "lstm": lambda: BaselineEncoder(**SIZES),
    "graph": lambda: RelationGraphEncoder(**SIZES),
    "transformer": lambda: TransformerEncoder(layers=2, heads=2, tokens=3, **SIZES),
}


def batch():
    random = np.random.default_rng(0)
    detections = random.random((2, 5, 7), np.float32)
    detections[:, :, -1] = [0, 0, 0.9, 0.8, 0.7]
    detections[:, :2] = 0
    numbers = {"target": np.int32([0, 2]), "previous_action": np.int32([6, 1])}
    return {"grid": random.random((2, 2, 3, 4), np.float32), "detections": detections, **numbers}


@pytest.mark.parametrize("name", ENCODERS)
def test_every_weight_learns_and_the_network_is_saved_whole(name, tmp_path):
    keras.utils.set_random_seed(0)
    inputs = tf.nest.map_structure(tf.constant, batch())
    leaves = {
        key: {"kind": "vector", "shape": list(x.shape[1:]), "dtype": x.dtype.name}
        for key, x in inputs.items()
    }
    network = ActorCritic(leaves, 6, hidden=(), encoder=ENCODERS[name]())
    Policy(network, Categorical([6]), leaves)
    with tf.GradientTape() as tape:
        logits = network(inputs)["logits"]
    weights = network.encoder.trainable_weights
    gradients = zip(weights, tape.gradient(logits, weights), strict=True)
    assert [weight.path for weight, gradient in gradients if gradient is None] == []
    network.save(tmp_path / "network.keras")
    loaded = keras.models.load_model(tmp_path / "network.keras")
    np.testing.assert_array_equal(loaded(inputs)["logits"], logits)


@pytest.mark.parametrize("name", ENCODERS)
def test_it_is_told_a_target_that_is_not_detected(name):
    keras.utils.set_random_seed(0)
    encoder = ENCODERS[name]()
    before, after = encoder(batch()), encoder(batch() | {"target": np.int32([1, 2])})
    assert not np.allclose(before[0], after[0]) and np.allclose(before[1], after[1])


def test_the_transformer_reads_the_target_and_the_best_detections():
    keras.utils.set_random_seed(0)
    encoder, changed = ENCODERS["transformer"](), batch()
    changed["detections"][:, 4, 0] += 1  # The third best, whose place an undetected target takes.
    before, after = encoder(batch()), encoder(changed)
    assert np.allclose(before[0], after[0]) and not np.allclose(before[1], after[1])
    assert len(np.unique(position_code(7, 7, 8), axis=0)) == 49


def test_the_targets_relations_direct_the_graphs_attention():
    encoder = ENCODERS["graph"]()
    encoder(batch())
    encoder.relations.assign(20 * np.roll(np.eye(5), 1, axis=1))
    encoder.mixture.assign([20, 0])
    attention = encoder.attention(tf.ones([2, 6, 8]), tf.one_hot([0, 2], 5), tf.ones([2, 5, 8]))
    np.testing.assert_allclose(attention, np.eye(5)[[1, 3]], atol=1e-5)
