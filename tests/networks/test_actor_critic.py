import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfagents_lab.envs.spaces import Observations
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.convolution import ImageEncoder
from tfagents_lab.networks.moments import Moments, RunningMoments


@pytest.mark.parametrize("options", [{"lstm": 4, "normalize": True}, {"log_std": -1.0}])
def test_a_keras_file_gives_the_same_outputs(options, tmp_path):
    space = spaces.Dict(
        camera=spaces.Box(0, 255, (8, 8, 3), np.uint8),
        joints=spaces.Box(-1, 1, (2,)),
        gear=spaces.Discrete(3, start=1),
        seed=0,
    )
    observations = Observations(space)
    inputs = observations.stack([space.sample(), space.sample()])
    network = ActorCritic(observations.describe(), 3, **options)
    if network.memory_size:
        inputs["memory"] = np.ones((2, network.memory_size), np.float32)
    outputs = network(inputs)
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")(inputs)
    tf.nest.map_structure(np.testing.assert_array_equal, loaded, outputs)


@pytest.mark.parametrize(
    ("shape", "parameters"),
    [((4, 84, 84), 1_684_128), ((84, 84, 4), 1_684_128), ((2, 84, 84, 2), 1_684_128)],
)
def test_every_layout_of_frames_gets_the_network_of_mnih_et_al(shape, parameters):
    encoder = ImageEncoder(255)
    assert encoder(tf.zeros([1, *shape], tf.uint8)).shape == (1, 512)
    assert encoder.count_params() == parameters


@pytest.mark.parametrize("shape", [(8, 8, 12), (12, 8, 8), (9, 7, 3), (3, 9, 7)])
def test_the_planes_of_a_board_are_its_channels(shape):
    encoder = ImageEncoder(1)
    encoder.build((None, *shape))
    assert encoder.stages[0].kernel.shape[2] in (3, 12)


@given(arrays(np.float32, (3, 4, 2), elements=st.integers(-999, 999)), arrays(bool, (3, 4)))
def test_running_moments_equal_those_of_all_valid_rows(batches, valid):
    valid[-1, -1] = True
    running = RunningMoments((2,))
    for batch, weights in zip(batches, valid, strict=True):
        running.absorb(Moments.of(tf.constant(batch), tf.constant(weights)))
    rows = batches[valid].astype(float)
    np.testing.assert_allclose(running.mean.numpy(), rows.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(running.variance.numpy(), rows.var(axis=0), atol=1e-6)
