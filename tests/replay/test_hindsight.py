import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.worlds import Bits
from tfagents_lab.envs.host import goals
from tfagents_lab.replay import hindsight, sampling
from tfagents_lab.replay.buffer import Layout, ReplayBuffer, Steps

OLD_GOAL = -1


def walks(lengths, fatal=False):
    """Step t of episode e reaches the place 100 e + t + 1, and has that as its action too."""
    place = np.zeros((), np.float32)
    replay = ReplayBuffer(1000, Layout([place, place], place, 1, [False] * 2), workers=1, batch=1)
    before = np.float32([[100 * e + t] for e, length in enumerate(lengths) for t in range(length)])
    ended = np.array([[t == length - 1] for length in lengths for t in range(length)])
    goal = np.full_like(before, OLD_GOAL)
    rest = before + 1, goal, ended & fatal, ended, [before + 1, goal], ended | True
    replay.add(0, Steps([before, goal], *rest, under_way=np.zeros(1, bool)))
    return replay


def relabelled(replay, n, share, terminates, count=300):
    random = np.random.default_rng(0)
    rule = hindsight.Hindsight(share, 0, 1, lambda a, d: (a == d) - 1.0, terminates)
    paths = sampling.paths(replay, sampling.steps(replay, (1, count), random), n)
    drawn = rule.transitions(replay, paths, random)
    return drawn._make([x[0] for x in each] if type(each) is list else each[0] for each in drawn)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 4), *[st.booleans()] * 2)
def test_goals_are_later_places_and_rewards_and_ends_follow_them(lengths, n, goal_ends, fatal):
    drawn = relabelled(walks(lengths, fatal), n, 1.0, np.equal if goal_ends else None)
    for row, (place, goal) in enumerate(zip(*drawn.observation, strict=True)):
        end = place // 100 * 100 + lengths[int(place // 100)]
        assert place < goal <= end and drawn.next_observation[1][row] == goal
        last = min(place + n, goal if goal_ends else end)
        assert (drawn.action[row], drawn.next_observation[0][row]) == (place + 1, last)
        rewards = [(each == goal) - 1 for each in np.arange(place + 1, last + 1).tolist()]
        assert drawn.rewards[row][drawn.filled[row]].tolist() == rewards
        assert drawn.terminated[row] == ((goal_ends and last == goal) or (fatal and last == end))


def test_the_share_is_kept_and_all_later_steps_are_equally_likely():
    place, goal = relabelled(walks([5]), 1, 0.8, None, count=50_000).observation
    assert np.mean(goal == OLD_GOAL) == pytest.approx(0.2, abs=0.01)
    found, counts = np.unique(goal[(place == 1) & (goal != OLD_GOAL)], return_counts=True)
    assert found.tolist() == [2, 3, 4, 5] and counts.min() > 0.88 * counts.max()


def test_a_method_for_single_goals_is_called_row_by_row():
    reward, terminates = goals.functions(Bits(size=2))
    achieved, desired = np.float32([[0, 1], [1, 1]]), np.float32([[0, 1], [0, 1]])
    assert reward(achieved, desired).tolist() == [0, -1]
    assert terminates(achieved, desired).tolist() == [1, 0]
