import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from tfagents_lab.envs import classic
from tfagents_lab.envs.spaces import Actions
from tfagents_lab.envs.tensor.batch import SpacedBatch


@pytest.mark.parametrize("name", classic.BY_ID)
@settings(max_examples=10)
@given(seed=st.integers(0, 2**30), persistence=st.integers(1, 8))
def test_each_step_equals_gymnasiums(name, seed, persistence):
    env = gymnasium.make(name)
    ours, actions = SpacedBatch(classic.BY_ID[name]()), Actions(env.action_space)
    assert ours.env.observation_space == env.observation_space
    env.action_space.seed(seed)
    env.reset(seed=seed)
    before, taken, results = [], [], []
    while not results or not any(results[-1][2:]):
        before.append(env.unwrapped.state)
        taken.append(taken[-1] if len(taken) % persistence else env.action_space.sample())
        results.append(env.step(taken[-1])[:4])
    observation, reward, terminated, truncated = map(np.array, zip(*results, strict=True))

    state = classic.Body(tf.constant(np.float32(before)), tf.range(len(before)))
    step = ours.step(state, tf.constant(actions.from_env(taken)), tf.zeros([len(taken), 0]))
    seen = ours.observe(step.state)["observation"]
    np.testing.assert_allclose(seen, observation, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(step.reward, reward, atol=1e-4)
    np.testing.assert_array_equal(step.terminated, terminated)
    np.testing.assert_array_equal(step.truncated, truncated & ~terminated)


@pytest.mark.parametrize("name", classic.BY_ID)
def test_episodes_start_as_in_gymnasium(name):
    env, ours, starts = gymnasium.make(name), SpacedBatch(classic.BY_ID[name]()), []
    for seed in range(500):
        env.reset(seed=seed)
        starts.append(env.unwrapped.state)
    found = ours.start(0, 5000, tf.constant([0, 1])).coordinates.numpy()
    for extreme in (np.min, np.max):
        np.testing.assert_allclose(extreme(found, axis=0), extreme(starts, axis=0), rtol=0.05)


def test_the_pole_without_velocities_is_a_proper_environment():
    env = gymnasium.make("CartPoleNoVelocity-v1").unwrapped
    check_env(env, skip_render_check=True)
    np.testing.assert_allclose(env.step(0)[0], np.array(env.state)[[0, 2]], rtol=1e-6)
