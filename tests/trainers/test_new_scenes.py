import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import runs
from tests.support.scenes import write_dump
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.envs.navigation import decor
from tfagents_lab.envs.navigation.recorder import grid_graph
from tfagents_lab.envs.navigation.scene import NO_MOVE
from tfagents_lab.errors import InputError
from tfagents_lab.networks import explorer
from tfagents_lab.runtime import loading

CELLS = [(x, y) for x in range(3) for y in range(4) if (x, y) != (1, 1)]
AHEAD = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


@given(st.lists(st.integers(0, 3), max_size=25))
def test_the_trail_holds_the_poses_and_obstacles_as_the_agent_would_see_them(actions):
    graph, state = grid_graph(CELLS), 0
    trail = explorer.follow(tf.zeros([1, 605]), tf.constant([NO_MOVE]))
    visited, hit = {0}, set()
    for action in actions:
        if collided := graph[state, action] < 0:
            hit.add(tuple(CELLS[state // 4] + AHEAD[state % 4] * (1 if action == 0 else -1)))
        else:
            visited.add(state := graph[state, action])
        trail = explorer.follow(trail, tf.constant([action + 4 * int(collided)]))

    def place(cell):
        offset = np.subtract(cell, CELLS[state // 4])
        return 5 + offset @ AHEAD[state % 4], 5 + offset @ AHEAD[(state + 1) % 4]

    expected = {(*place(CELLS[each // 4]), (each - state) % 4) for each in visited}
    expected |= {(*place(cell), 4) for cell in hit}
    assert set(map(tuple, np.argwhere(trail.numpy().reshape(11, 11, 5)))) == expected


@pytest.mark.parametrize("picture", [(), (4, 6)])
def test_unrolling_equals_stepping(picture):
    random, network = np.random.default_rng(0), explorer.Explorer(4, 8, picture, critic=True)
    steps = {"views": random.random((5, 2, 1, 72), "f"), "target": random.random((5, 2, 72), "f")}
    steps["move"] = random.integers(9, size=(5, 2), dtype=np.int32)
    forget, values = random.random((5, 2)) < 0.3, []
    memory = blank = tf.zeros([2, network.memory_size])
    for time in range(5):
        outputs = network({k: tf.constant(v[time]) for k, v in steps.items()} | {"memory": memory})
        memory = tf.where(forget[time, :, None], 0.0, outputs["memory"])
        values.append(outputs["value"])
    merged = {k: tf.constant(v.reshape(10, *v.shape[2:])) for k, v in steps.items()}
    unrolled = network.unroll(merged, blank, tf.constant(forget))["value"]
    np.testing.assert_allclose(unrolled, np.ravel(values), atol=1e-6)


def test_no_texture_is_in_two_splits():
    names = [set(" ".join(textures).split()) for textures in decor.TEXTURES.values()]
    assert len(set.union(*names)) == sum(map(len, names))


@pytest.fixture
def flags(scenes, tmp_path):
    held_out = [
        f"--{split}_scenes={write_dump(tmp_path / f'{split}.h5', 4, 4, seed=seed)}"
        for seed, split in enumerate(["validation", "test"], start=7)
    ]
    sizes = "--width=8", "--envs_per_worker=16", "--workers=1", "--evaluation_steps=30"
    return "--trainer=dagger", f"--scenes={scenes}", *held_out, *sizes, "--steps=200"


def test_training_never_enters_a_held_out_scene_and_its_whitening_has_seen_none(flags):
    world = loading.build(commands.for_train(flags)).world
    trained = 36 + 48
    walker = world.env.reset(tf.random.stateless_uniform([500, 5], [0, 0]))
    assert max(np.max(walker.sight.views), np.max(walker.sight.target)) < trained
    np.testing.assert_allclose(np.mean(world.env.features[:trained], axis=0), 0, atol=1e-4)
    splits = {(world.atlas.scenes[t.scene].split, t.split) for t in world.atlas.targets}
    assert splits == {(split, split) for split in ("train", "validation", "test")}


def test_it_is_scored_in_new_scenes_and_acts_without_a_scenes_number(flags, tmp_path):
    runs.train(run := tmp_path / "run", *flags)
    summary = runs.evaluate(run, "--episodes=2")["summary"]
    assert {"unseen_spl", "unseen_shuffled_spl", "unseen_random_spl"} <= summary.keys()
    agent = api.load(run)
    env = agent.make_env()
    seen = env.reset(seed=0)[0]
    assert seen.keys() == {"views", "target", "move"} and seen["move"] == NO_MOVE
    assert env.step(1)[0]["move"] == 1 and agent.act(seen) in range(4)


def test_a_network_with_a_head_for_each_scene_and_a_copied_scene_are_refused(flags, tmp_path):
    with pytest.raises(InputError, match="knows only the scenes that it is trained in"):
        commands.for_train([*flags, "--network=siamese"])
    write_dump(tmp_path / "test.h5", width=3, depth=3)
    with pytest.raises(InputError, match=r"test.h5 is held out, but .*hall.h5"):
        runs.train(tmp_path / "run", *flags)
