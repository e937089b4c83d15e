import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.networks.metric import MetricNetwork
from tfagents_lab.networks.siamese import SiameseNetwork
from tfagents_lab.networks.whitening import Whitening

NETWORKS = {
    "siamese": lambda: SiameseNetwork(["a", "b c", "küche.1"], actions=4, width=8),
    "metric": lambda: MetricNetwork(actions=4, width=8, embedding=3),
}


def batch(scenes):
    random = np.random.default_rng(0)
    return {
        "views": tf.constant(random.normal(size=(len(scenes), 2, 5)), tf.float32),
        "target": tf.constant(random.normal(size=(len(scenes), 5)), tf.float32),
        "scene": tf.constant(scenes),
    }


@pytest.mark.parametrize("name", NETWORKS)
def test_rows_are_independent_and_a_saved_network_gives_the_same(name, tmp_path):
    network, inputs = NETWORKS[name](), batch([2, 0, 1, 0])
    logits = network(inputs)["logits"].numpy()
    for row in range(4):
        alone = network({key: value[row : row + 1] for key, value in inputs.items()})["logits"]
        np.testing.assert_allclose(alone[0], logits[row], atol=1e-5)
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    np.testing.assert_array_equal(loaded(inputs)["logits"], logits)


def test_the_original_has_the_published_size_and_initial_range():
    network = SiameseNetwork(["a", "b"], actions=4, width=512)
    network.build({"views": (1, 4, 2048), "target": (1, 2048), "scene": (1,)})
    assert network.count_params() == 4_719_616 + 2 * 264_708
    for weight in network.embed.weights:
        assert np.abs(weight.numpy()).max() == pytest.approx(8192**-0.5, rel=0.05)


def test_a_scene_trains_the_trunk_and_its_own_head_only():
    keras.utils.set_random_seed(0)
    network = NETWORKS["siamese"]()
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(network(batch([0, 0, 0]))["logits"] ** 2)
    pairs = zip(network.weights, tape.gradient(loss, network.weights), strict=True)
    moved = {weight.path.split("/")[-2] for weight, gradient in pairs if np.any(gradient)}
    assert moved == {"embed", "fuse", "hidden_a", "policy_a"}


def test_whitening_decorrelates_and_drops_directions_without_variance():
    random = np.random.default_rng(0)
    features = (5 + random.normal(size=(200, 3)) @ random.normal(size=(3, 6))).astype(np.float32)
    layer = Whitening(components=4)
    layer.adapt(features)
    white = layer(features).numpy()
    np.testing.assert_allclose(white.T @ white / 200, np.diag([1, 1, 1, 0]), atol=1e-3)
