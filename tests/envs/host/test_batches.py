import contextlib

import numpy as np
import pytest

from tests.support import worlds
from tfagents_lab.envs.host import episodes, infos, recipes
from tfagents_lab.envs.host.batches import Call
from tfagents_lab.envs.host.masks import ObserveActionMask
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError


def opened(name, vectorization, size=2, **how):
    tasks = Tasks([recipes.Recipe(name, recipes.find(name), {}, **how)], vectorization)
    return contextlib.closing(tasks.open(np.zeros(size, int)))


@pytest.mark.parametrize(
    ("vectorization", "name"),
    [
        *(("inline", "Count-v0"), ("subprocess", "Count-v0")),
        *(("native", f"Count{mode}-v0") for mode in worlds.MODES),
    ],
)
def test_no_transition_joins_two_episodes(vectorization, name):
    with opened(name, vectorization) as batch:
        observation, transitions = batch.reset([0, 1]), []
        while len(transitions) < 7:
            step = batch.step(np.zeros(2, np.int32))
            if step.valid[1]:
                seen = observation["observation"], step.next_observation["observation"]
                transitions.append((*(each[1, 0] for each in seen), step.truncated[1]))
            observation = step.observation
    assert transitions == ([(0, 1, False), (1, 2, False), (2, 3, True)] * 3)[:7]


def test_short_episodes_count_no_more_than_long_ones():
    def push_left(observation, first):
        return np.zeros(len(first), np.int32)

    with opened("CartPole-v1", "inline", size=4) as batch:
        together = episodes.play(batch, [5, 6, 7, 8], push_left, episodes=7, cap=500)
    with opened("CartPole-v1", "inline", size=1) as batch:
        alone = episodes.play(batch, [5], push_left, episodes=7, cap=500)
    assert len(set(alone.lengths)) > 1
    np.testing.assert_equal(together, alone)


@pytest.mark.parametrize("vectorization", ["auto", "inline"])
def test_atari_gives_stacked_frames_and_the_games_own_score(vectorization):
    with opened("SpaceInvadersNoFrameskip-v4", vectorization) as batch:
        frames = batch.reset([0, 1])["observation"]
        rewards = [batch.step(np.ones(2, np.int32)).reward for _ in range(150)]
    assert (frames.shape, frames.dtype) == ((2, 4, 84, 84), np.uint8)
    assert frames[:, 3].any() and not frames[:, :3].any()
    assert np.max(rewards) >= 5


@pytest.mark.parametrize("vectorization", ["auto", "inline"])
def test_a_lost_life_ends_an_episode_but_not_the_game(vectorization):
    how = {"frame_stack": 2, "fire_on_reset": True, "end_on_life_loss": True}
    with opened("BreakoutNoFrameskip-v4", vectorization, size=1, **how) as batch:
        batch.reset([0])
        idle = [batch.step(np.int32([0])) for _ in range(60)]  # Only FIRE serves a ball.
        firing = [batch.step(np.int32([1])) for _ in range(400)]
    assert sum(step.terminated[0] for step in idle) == 1
    ends = [step for step in idle + firing if step.terminated[0]][:5]
    same = [
        np.array_equal(s.observation["observation"], s.next_observation["observation"])
        for s in ends
    ]
    assert same == [True] * 4 + [False]
    assert ends[0].observation["observation"].shape == (1, 2, 84, 84)


def test_a_stack_starts_as_the_first_frame_repeated():
    with opened("Count-v0", "inline", size=1, frame_stack=3) as batch:
        seen = [batch.reset([0]), *(batch.step(np.int32([0])).observation for _ in range(3))]
    stacks = [each["observation"].ravel().tolist() for each in seen]
    assert stacks == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [0, 0, 0]]


def test_a_time_limit_keeps_the_mask_and_a_termination_needs_none():
    for limit, allowed in ((3, 2), (4, 3)):
        name = "tests.support.worlds:Masked-v0"
        keywords = {"max_episode_steps": limit}
        env = recipes.Recipe(name, recipes.find(name), keywords, action_mask=True).make()
        seen, _ = env.reset(seed=0)
        for _ in range(limit):
            seen, *_ = env.step(5 + seen["action_mask"].argmax())
        assert seen["action_mask"].sum() == allowed


def atari(name, version=2, **keywords):
    return recipes.Recipe(name, recipes.find(name), keywords, version=version).make()


def test_atari_shows_its_ram_and_counts_a_limit_in_steps():
    for keywords, shape in (({}, (4, 84, 84)), ({"obs_type": "ram"}, (128,))):
        env = atari("PongNoFrameskip-v4", max_episode_steps=12, **keywords)
        first, info = env.reset(seed=0)
        steps = [env.step(0) for _ in range(12)]
        assert first.shape == shape and [step[3] for step in steps] == [False] * 11 + [True]
        assert steps[-1][4]["episode_frame_number"] - info["episode_frame_number"] == 48
        assert not infos.numbers(steps[-1][4])
    assert atari("ALE/Pong-v5", 1, obs_type="ram").observation_space.shape == (4, 84, 84)


@pytest.mark.parametrize("game", ["Backgammon", "VideoCheckers"])
def test_a_game_without_a_noop_is_played(game):
    with opened(f"ALE/{game}-v5", "auto", size=1) as batch:
        batch.reset([0])
        assert batch.step(np.int32([0])).observation["observation"].any()


@pytest.mark.parametrize(
    ("vectorization", "name"),
    [
        *(("inline", "Count-v0"), ("subprocess", "Count-v0")),
        *(("native", f"Count{mode}-v0") for mode in worlds.MODES),
    ],
)
def test_a_call_reaches_each_environment_and_the_last_info_comes_back(vectorization, name):
    with opened(name, vectorization) as batch:
        with pytest.raises(InputError, match="has no method missing"):
            batch.call(Call("missing", (), {}))
        assert batch.call(Call("report", (7,), {"name": "level"})) == ["level", "level"]
        batch.reset([0, 1])
        numbers = [batch.step(np.zeros(2, np.int32)).numbers for _ in range(3)]
    assert numbers == [{}, {}, {0: {"level": 21}, 1: {"level": 21}}]


def test_only_numbers_are_taken_from_an_info_and_only_so_many(caplog):
    info = {"is_success": np.True_, "cost": np.array([2.0]), "parts": {"speed": 3}, "_own": 1}
    info |= {"nan": np.nan, "text": "4", "many": np.ones(2), "episode": {"r": 5}, 6: 6}
    assert infos.numbers(info) == {"is_success": 1, "cost": 2, "parts/speed": 3}
    names, totals = infos.Names(), {}
    for number in range(100):
        names.add(totals, {f"key_{number}": 1, "is_success": number % 2}, task=1, tasks=2)
    assert len(totals) == infos.MOST_NAMES + 1 and caplog.text.count("Only the first") == 1
    assert totals["is_success"].tolist() == [[0, 50], [0, 100]]


@pytest.mark.parametrize("vectorization", ["inline", "native"])
def test_an_episode_that_is_cut_off_gives_its_latest_info(vectorization):
    with opened("CountSameStep-v0", vectorization) as batch:
        batch.call(Call("report", (7, "level"), {}))
        played = episodes.play(batch, [0, 1], lambda *_: np.int32([0, 0]), episodes=3, cap=2)
    assert played.numbers == [{"level": 14}] * 3


def test_an_episode_that_does_not_report_its_success_has_failed():
    names, totals = infos.Names(), {}
    for task, found in [(0, {"is_success": 1}), (0, {}), (1, {})]:
        names.add(totals, found, task, tasks=2)
    assert totals["is_success"].tolist() == [[1, 0], [2, 0]]


def test_a_mask_inside_the_observation_is_not_stacked():
    recipe = recipes.Recipe("Own", lambda: ObserveActionMask(worlds.Masked()), {}, frame_stack=2)
    (env := Tasks([recipe], "inline").recipes[0].make()).reset(seed=0)
    for _ in range(3):
        seen, *_, info = env.step(5 + env.unwrapped.cue)
        assert seen["observation"].shape == (2, 3)
        np.testing.assert_array_equal(seen["action_mask"], info["action_mask"])
