import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tfagents_lab.config.worlds.grounding import DIFFICULTIES
from tfagents_lab.envs.doom import engine
from tfagents_lab.envs.grounding import grammar, layout
from tfagents_lab.envs.grounding.gym_env import Lesson
from tfagents_lab.envs.grounding.room import Room


@pytest.fixture(scope="module")
def env():
    flags = {"image_size": (18, 32), "living_reward": -0.005, "render_mode": "rgb_array"}
    with gymnasium.make("tfagents_lab.envs:LanguageGrounding-v0", expert=True, **flags) as made:
        yield made.unwrapped


def rewards(env, seed, choose):
    observation, over, found = env.reset(seed=seed)[0], False, []
    while not over:
        observation, reward, over, truncated, _ = env.step(choose(observation))
        found.append(reward)
        assert not truncated and observation["time"] == len(found)
    return found


def test_it_keeps_to_gymnasiums_interface_and_captions_its_picture(env):
    check_env(env)
    env.reset(seed=0)
    picture = env.render()
    assert picture.shape == (251, 400, 3) and 0.01 < (picture[225:] < 128).mean() < 0.2


def test_the_engine_puts_everything_where_the_layout_says(monkeypatch):
    prepared = engine.prepared

    @contextlib.contextmanager
    def listing_objects(map_file):
        with prepared(map_file) as game:
            game.set_objects_info_enabled(True)
            yield game

    monkeypatch.setattr(engine, "prepared", listing_objects)
    random = np.random.default_rng(0)
    with contextlib.closing(Room((18, 32))) as room:
        for instruction in grammar.built_in()[0]:
            drawn = layout.draw(instruction, "hard", random)
            sight = room.arrange(drawn)
            found = {
                o.name: o.position_x + 1j * o.position_y for o in room.game.get_state().objects
            }
            wanted = dict(zip(drawn.names, drawn.places, strict=True), DoomPlayer=drawn.start)
            assert found == pytest.approx(wanted, abs=0.1) and sight.velocity == 0
            assert abs((sight.angle - drawn.angle + 180) % 360 - 180) < 0.1


def test_an_episode_ends_at_an_object_or_after_thirty_steps(env):
    env.lesson = Lesson("easy", "train")
    straight = [rewards(env, seed, lambda _: 2) for seed in range(20)]
    assert {tuple(each) for each in straight} == {(-0.005,) * 3 + (last,) for last in (1, -0.2)}
    assert rewards(env, 0, lambda _: 0) == [-0.005] * 30


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_expert_reaches_the_right_object(env, difficulty):
    env.lesson = Lesson(difficulty, "unseen")
    lasts = [rewards(env, seed, lambda seen: seen["expert_action"])[-1] for seed in range(30)]
    assert lasts.count(1) >= 28


def test_shuffling_changes_the_sentence_and_nothing_else(env):
    changed = 0
    for seed in range(10):
        env.lesson = Lesson("hard", "train")
        plain, told = env.reset(seed=seed)
        env.lesson = Lesson("hard", "train", shuffled=True)
        shuffled, misled = env.reset(seed=seed)
        assert told["target"] == misled["target"]
        assert np.array_equal(plain["image"], shuffled["image"])
        changed += not np.array_equal(plain["instruction"], shuffled["instruction"])
    assert changed >= 8
