"""Environments that break Gymnasium's interface or their own spaces, and ones that only seem to."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError

PICTURE = (4, 4, 3)


class Fixed(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space=None, first=0, later=0, rewards=(0.0,)):
        self.observation_space = space or spaces.Discrete(1)
        self._first, self._later, self._rewards = first, later, rewards

    def reset(self, *, seed=None, options=None):
        self._reward = self._rewards[seed % len(self._rewards)]
        return self._first, {}

    def step(self, action):
        return self._later, self._reward, False, False, {}


def first_step(source, version=2, **keywords):
    tasks = Tasks([recipes.Recipe("Mine", source, keywords, version=version)], "inline")
    with contextlib.closing(tasks.open(np.zeros(2, int))) as batch:
        batch.reset([0, 1])
        return batch.step(np.zeros(2, np.int32))


@pytest.mark.parametrize(
    ("space", "bad", "message"),
    [
        (spaces.Box(0, 255, (2,), np.uint8), [0, 0.5], "is of type float64 and holds 0.5"),
        (spaces.Box(0, 255, (2,), np.uint8), np.array([0, 300]), "is of type int64 and holds 300"),
        (spaces.Discrete(3), 1.5, "is of type float64"),
        (spaces.Discrete(3), 3, "holds 3, outside the range"),
        (spaces.Box(0, 1, (2,)), np.zeros(3), r"has shape \(3,\), but its space has \(2,\)"),
        (spaces.Box(0, 1, (2,)), {"x": 0}, "is of type dict"),
        (spaces.Box(0, 2**40, (1,), np.int64), np.array([2**30 + 1]), "would round"),
        (spaces.Box(0, 1, PICTURE), np.full(PICTURE, 200), "holds 200, outside the range"),
        (spaces.Box(0, 255, PICTURE), np.full(PICTURE, 0.5), "only fractions up to 1"),
        (spaces.Dict(x=spaces.Discrete(2)), {}, r"\['x'\], but the observation does not"),
        (spaces.Dict(x=spaces.Discrete(2)), {"x": 0, "y": 0}, r"\['y'\], but its space does not"),
    ],
)
@pytest.mark.parametrize("when", ["first", "later"])
def test_the_part_that_differs_is_named(space, bad, message, when):
    good = space.low if isinstance(space, spaces.Box) else space.sample()
    given = {"first": {"part": good}, "later": {"part": good}, when: {"part": bad}}
    with pytest.raises(InputError, match=rf"observation\['part'\].*{message}"):
        first_step(Fixed, space=spaces.Dict(part=space), **given)


def test_values_that_lose_nothing_pass_and_a_stored_run_keeps_its_casts(caplog):
    pixels = {"space": spaces.Box(0, 255, (1,), np.uint8), "first": [0.0]}
    assert first_step(Fixed, later=[7.0], **pixels).observation["observation"][0] == 7
    assert first_step(Fixed, 1, later=[7.5], **pixels).observation["observation"][0] == 7
    assert not caplog.text
    beyond = first_step(Fixed, space=spaces.Box(0, 1, (1,)), first=[3], later=[9])
    assert beyond.observation["observation"][0] == 9 and caplog.text.count("outside the range") == 1


def test_a_reward_may_be_an_array_of_one_number():
    assert first_step(Fixed, rewards=(np.array([2.0]), 3)).reward.tolist() == [2, 3]
    with pytest.raises(InputError, match=r"the reward \[1, 2\], which is not one number"):
        first_step(Fixed, rewards=([1, 2],))


class Unseeded(Fixed):
    def reset(self):
        return 0


class Infoless(Fixed):
    def reset(self, *, seed=None, options=None):
        return 0


class FourResults(Fixed):
    def step(self, action):
        return 0, 0.0, False, {}


class OfGym(type("Env", (), {"__module__": "gym.core"})):
    pass


@pytest.mark.parametrize(
    ("source", "sign"),
    [(Unseeded, "does not take seed"), (Infoless, "two things"), (FourResults, "five things")],
)
@pytest.mark.parametrize("form", ["bare", "wrapped", "registered"])
def test_the_old_interface_gets_one_message(source, sign, form):
    sources = {
        "bare": source,
        "wrapped": lambda: gymnasium.wrappers.FlattenObservation(source()),
        "registered": gymnasium.envs.registration.EnvSpec("Old-v0", source, max_episode_steps=9),
    }
    with pytest.raises(InputError, match=f"Mine is written for the old gym interface: .*{sign}"):
        first_step(sources[form])


def test_a_class_of_the_old_package_gets_it_too():
    with pytest.raises(InputError, match=r"old gym interface: it is a gym\.Env"):
        first_step(OfGym)


def test_an_error_in_the_environments_own_code_keeps_its_traceback():
    class Broken(Fixed):
        def reset(self, *, seed=None, options=None):
            _, _ = range(3)

    with pytest.raises(ValueError, match="too many values"):
        first_step(Broken)


def test_an_id_without_a_version_is_the_latest():
    found = [recipes.find(name).id for name in ("CartPole", "CartPole-v0", "ALE/Pong")]
    assert found == ["CartPole-v1", "CartPole-v0", "ALE/Pong-v5"]
