"""The tensor environment, its Gymnasium twin, and evaluation's walks."""

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import slow_distances, write_dump
from tfagents_lab.config.worlds.navigation import NavigationSettings
from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.scene import read_scenes
from tfagents_lab.envs.navigation.targets import choose_targets
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv, Sight, Walker
from tfagents_lab.envs.navigation.walks import Course

FLAGS = {"targets": "hall:1,kitchen:3,9", "validation_targets": "hall:20", "history": 3}


def make(folder, variants=1, all_goals=False, **flags):
    scenes = read_scenes([folder], variants)
    atlas = Atlas(scenes, choose_targets(scenes, NavigationSettings(**flags or FLAGS)), True)
    features = np.concatenate([scene.features for scene in scenes])
    return atlas, NavigationEnv(atlas, features, history=3, cap=6, all_goals=all_goals)


def noise(rows):
    return tf.random.stateless_uniform([rows, NavigationEnv.noise_size], (0, 0))


@pytest.fixture(scope="module")
def twins(scenes):
    return make(scenes)[1], gymnasium.make("TargetNavigation-v0", 6, scenes=scenes, **FLAGS)


def test_gymnasium_accepts_it(scenes):
    env = gymnasium.make("TargetNavigation-v0", scenes=scenes, feature_variants=2, **FLAGS)
    check_env(env.unwrapped)


@given(seed=st.integers(0, 999), actions=st.lists(st.integers(-3, 3), min_size=6, max_size=6))
def test_both_versions_agree_step_for_step(twins, seed, actions):
    env, twin = twins
    _, info = twin.reset(seed=seed)
    sight = Sight(tf.constant([[info["state"]] * 3]), tf.constant([info["goal"]]))
    state = Walker(sight, tf.constant([0]))
    for action in actions:
        action = info["expert"].argmax() if action < 0 else action  # So that some arrive.
        observation, reward, terminated, truncated, info = twin.step(action)
        state, *outcome = env.step(state, tf.constant([action], tf.int32), noise(1))
        expected = [reward, terminated, truncated and not terminated]
        assert [float(each[0]) for each in outcome] == pytest.approx(np.array(expected, float))
        for name, value in env.inputs(env.observe(state)).items():
            np.testing.assert_array_equal(value[0], observation[name])
        np.testing.assert_array_equal(env.advise(state.sight).policy[0], info["expert"])
        if terminated:
            break


def test_episodes_start_anywhere_that_has_a_path_but_at_the_target(tmp_path, caplog):
    write_dump(tmp_path / "room.h5", cells=[(0, 0), (0, 1), (5, 5)])
    _, env = make(tmp_path, variants=2, targets="2")
    sight = env.reset(noise(500)).sight
    assert set(sight.views.numpy().ravel()) == set(range(16)) - {4, 5}
    assert set(sight.target.numpy()) == {4, 5}
    assert "4 of 12 states have no path to target 2" in caplog.text


def test_a_held_out_cell_is_never_a_goal_not_even_through_a_swap(scenes):
    atlas, env = make(scenes, all_goals=True)
    sight = env.reset(noise(4000)).sight
    swapped = env.swap(sight, tf.ones(4000, bool))
    allowed = set(range(84)) - {20, 21, 22, 23}
    assert set(sight.target.numpy()) == set(swapped.target.numpy()) == allowed

    at_held_out = sight.views.numpy()[:, -1] // 4 == 5
    np.testing.assert_array_equal(env.advise(sight).distance == -1, at_held_out)

    # The label of a swapped pair is the expert's answer to that pair.
    in_hall = swapped.target.numpy() < 36
    here, goal = swapped.views.numpy()[in_hall, -1], swapped.target.numpy()[in_hall]
    distances, best = slow_distances(atlas.scenes[0].graph), env.advise(swapped).policy[in_hall] > 0
    closer = distances[atlas.successors[here], goal[:, None]] < distances[here, goal][:, None]
    np.testing.assert_array_equal(best, closer)


def test_walks_score_an_expert_a_dawdler_and_a_spinner(scenes):
    atlas, _ = make(scenes)
    course, goals = Course(atlas, variants=1, history=3, cap=40, seed=(0,)), np.full(50, 20)
    calls = []

    def expert(views, target, move, kept):
        return np.log(atlas.policy[atlas.pair(target, views[:, -1])] + 1e-30)

    def spin(views, target, move, kept):
        return np.tile([0, 1, 0, 0], (len(views), 1))

    def dawdle(views, target, move, kept):
        calls.append(1)
        return (spin if len(calls) <= 4 else expert)(views, target, move, kept)

    perfect, late, lost = (course.walk(goals, policy, 0) for policy in (expert, dawdle, spin))
    far = course.walk(goals, spin, 0, keep_routes=True).routes
    far = np.array([route[0] // 4 != 5 for route in far])  # Spinning cannot arrive from there.
    assert perfect.success.all() and (perfect.spl == 1).all()
    np.testing.assert_allclose(late.spl[far], (perfect.length / (perfect.length + 4))[far])
    assert not lost.spl[far].any() and (lost.length[far] == 40).all()
