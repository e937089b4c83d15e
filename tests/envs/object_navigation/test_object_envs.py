import collections

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env

from tests.support.rooms import OBJECTS, write_room
from tfagents_lab.config.worlds.object_navigation import ObjectNavigationSettings
from tfagents_lab.envs.object_navigation.dataset import Dataset
from tfagents_lab.envs.object_navigation.tensor_env import ObjectNavigationEnv, Searcher, Situation


def tensor_env(folder, strict_done=True, **flags):
    split = Dataset(ObjectNavigationSettings(scenes=(folder,), **flags)).split("train")
    return ObjectNavigationEnv(split, cap=7, strict_done=strict_done), split.atlas


def test_it_passes_gymnasiums_check(rooms):
    env = gymnasium.make(
        "ObjectGoalNavigation-v0", scenes=[rooms], split="val", render_mode="rgb_array"
    )
    check_env(env.unwrapped)
    assert {env.reset(seed=n)[1]["scene"] for n in range(9)} == {"FloorPlan21", "FloorPlan221"}


@pytest.mark.parametrize(("strict", "gigabytes"), [(True, 1), (False, 0)])
def test_tensors_and_gymnasium_agree_from_memory_or_disk(rooms, strict, gigabytes):
    env, atlas = tensor_env(rooms, strict, feature_gigabytes=gigabytes)
    gym = gymnasium.make("ObjectGoalNavigation-v0", 7, scenes=[rooms], strict_done=strict)
    random, endings = np.random.default_rng(0), set()
    for seed in range(15):
        observation, info = gym.reset(seed=seed)
        room = [each.plan.name for each in atlas.rooms].index(info["scene"])
        start = atlas.first_state[room] + atlas.rooms[room].keys.index(info["state"])
        numbers = tf.constant([[start], [atlas.goal(room, info["target"])], [6], [0]], tf.int32)
        state, over = Searcher(Situation(*tf.unstack(numbers[:3])), numbers[3]), False
        while not over:
            inputs = env.inputs(state.situation)
            np.testing.assert_equal({k: v[0].numpy() for k, v in inputs.items()}, observation)
            np.testing.assert_equal(env.advise(state.situation).policy[0].numpy(), info["expert"])
            action = info["expert"].argmax() if seed % 2 else random.integers(6)
            observation, *outcome, info = gym.step(action)
            state, *same = env.step(state, tf.constant([action], tf.int32), None)
            outcome[2] &= not outcome[1]  # Gymnasium's time limit sets both.
            assert [each[0].numpy() for each in same] == pytest.approx(outcome)
            over = any(outcome[1:])
        endings.add(tuple(outcome))
    assert endings == {(5, True, False), (-0.01, False, True), *[(-0.01, True, False)] * strict}


def test_episodes_draw_instances_evenly_and_start_level_with_a_path(tmp_path):
    objects = {**OBJECTS, "Bowl|+00.75": (0.75, 0), "Pot|+09.00": (9, 9)}
    write_room(tmp_path / "FloorPlan1", objects, points=[(0, 0), (0, 0.25), (5, 5)])
    env, atlas = tensor_env(tmp_path)
    state, goal, _ = env.start(0, 3000, tf.constant([1, 2])).situation
    counts = collections.Counter(atlas.classes[each] for each in goal.numpy())
    assert counts == pytest.approx({"Bowl": 2000, "Toaster": 1000}, abs=100)
    poses = {tuple(pose) for pose in atlas.rooms[0].poses[state.numpy()]}
    assert poses == {(0, z, rotation, 0) for z in (0, 25) for rotation in range(0, 360, 45)}
