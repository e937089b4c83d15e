import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from mpe2 import simple_spread_v4

from tests.support.teams import Relay
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.teams import Team
from tfagents_lab.errors import InputError, RunError


def team(name, **keywords):
    return recipes.Recipe(name, recipes.find(name), keywords, team=True).make()


def test_unlike_agents_are_padded_and_one_that_leaves_is_masked():
    env = Team("relay", Relay())
    first, _ = env.reset(seed=0)
    answer = first["observations"].argmax(axis=1)
    steps = [env.step(answer), env.step(answer), env.step([0, answer[1]])]
    assert all(env.observation_space.contains(each) for each in (first, *(s[0] for s in steps)))
    assert first["last_actions"].tolist() == [-1, -1] and first["state"].shape == (9,)
    assert first["action_mask"][:3].tolist() == [1, 1, 0] and first["action_mask"][3:].sum() == 2
    assert steps[0][0]["last_actions"].tolist() == answer.tolist()
    assert steps[1][0]["action_mask"].tolist() == [1, 0, 0, 1, 1, 1]
    assert [step[1:4] for step in steps] == [(2, False, False), (2, False, False), (1, False, True)]


def test_an_episode_ends_even_if_its_finished_agents_stay_listed():
    class Forgetful(Relay):
        def step(self, actions):
            results = super().step(actions)
            self.agents = self.agents or ["long"]
            return results

    env = Team("relay", Forgetful())
    answer = env.reset(seed=0)[0]["observations"].argmax(axis=1)
    assert [env.step(answer)[3] for _ in range(3)] == [False, False, True]


def test_a_mask_need_not_be_declared_but_an_observation_must_fit_its_space():
    env = Relay()
    expected, _ = Team("relay", env).reset(seed=0)
    env.observation_space = lambda agent: gymnasium.spaces.Box(0, 1, (2 + (agent == "long"),))
    np.testing.assert_equal(Team("relay", env).reset(seed=0)[0], expected)
    env.observation_space = lambda agent: gymnasium.spaces.Box(0, 1, (3,))
    with pytest.raises(RunError, match="relay gave short an observation that is not of Box"):
        Team("relay", env).reset(seed=0)


def test_spread_is_pettingzoos_own_with_rewards_summed():
    ours, theirs = team("mpe2.simple_spread_v4:parallel_env"), simple_spread_v4.parallel_env()
    ours.reset(seed=3), theirs.reset(seed=3)
    for actions in np.random.default_rng(0).integers(5, size=(25, 3)):
        observation, reward, *flags, _ = ours.step(actions)
        seen, rewards, *_ = theirs.step(dict(zip(theirs.agents, actions, strict=True)))
        np.testing.assert_array_equal(observation["observations"], list(seen.values()))
        np.testing.assert_array_equal(observation["state"], theirs.state())
        assert reward == sum(rewards.values())
    assert flags == [False, True]


def test_foraging_terminates_only_when_the_food_is_gone():
    env, endings = team("lbforaging:Foraging-5x5-2p-1f-v3"), set()
    env.action_space.seed(0)
    for seed in range(20):
        env.reset(seed=seed)
        while not any((step := env.step(env.action_space.sample()))[2:4]):
            pass
        endings.add((round(step[1]), *step[2:4]))
    assert endings == {(1, True, False), (0, False, True)}


def test_the_matrix_game_pays_its_table():
    check_env(gymnasium.make("MatrixGame-v0").unwrapped)
    env = team("MatrixGame-v0", payoff=[[1, 2, 3], [4, 5, 6]])
    assert env.reset()[0]["action_mask"].tolist() == [1, 1, 0, 1, 1, 1]
    assert env.step([1, 2])[1:4] == (6, True, False)
    with pytest.raises(ValueError, match="payoff must be a table"):
        team("MatrixGame-v0", payoff=[])


def test_pixels_are_scaled_and_the_agents_last_infos_are_averaged():
    class Seeing(Relay):
        def observation_space(self, agent):
            return gymnasium.spaces.Box(0, 255, (2 + (agent == "long"),))

        def step(self, actions):
            return *super().step(actions)[:4], {"short": {"cost": 1}, "long": {"cost": 2}}

    assert Team("relay", Seeing(), version=1).reset(seed=0)[0]["observations"].max() == 1
    seen = (env := Team("relay", Seeing())).reset(seed=0)[0]["observations"]
    assert seen.max() == pytest.approx(1 / 255)
    assert [env.step(seen.argmax(axis=1))[4] for _ in range(3)] == [{}, {}, {"cost": 1.5}]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda result: result[:4], "step must return 5 dictionaries by agent"),
        (lambda result: (result[0], 1.0, *result[2:]), r"returned \['dict', 'float'"),
        (lambda result: ({}, *result[1:]), "has short in its agents, but gave it no observation"),
    ],
)
def test_a_step_that_breaks_the_parallel_api_is_named(spoil, message):
    class Spoilt(Relay):
        def step(self, actions):
            return spoil(super().step(actions))

    env = Team("relay", Spoilt())
    mask = env.reset(seed=0)[0]["action_mask"]
    with pytest.raises((InputError, RunError), match=message):
        env.step([0, mask[3:].argmax()])
