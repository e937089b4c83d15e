"""Plays fixed episodes to their ends, and scores them as the benchmark does."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.atlas import Atlas
from tfagents_lab.envs.object_navigation.episodes import Episodes

# Gives `[B]` actions for the episodes under way. It is told which rows of its last call those are,
# and their goals, states and previous actions.
Agent = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Walks:
    """`[E]` each."""

    success: np.ndarray
    length: np.ndarray  # Actions taken, Done included.
    shortest: np.ndarray  # The fewest that succeed, counted alike; -1 if there is no path.
    routes: list[list[int]]  # The states passed, the first and last included.

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((each.success, each.length, each.shortest) for each in parts), strict=True)
        success, length, shortest = map(np.concatenate, columns)
        return cls(success, length, shortest, [route for each in parts for route in each.routes])

    @property
    def spl(self) -> np.ndarray:
        return np.where(self.success, self.shortest / self.length, 0.0)

    @property
    def returns(self) -> np.ndarray:
        steps = self.length - self.success
        return benchmark.SUCCESS_REWARD * self.success + benchmark.STEP_REWARD * steps

    @property
    def long(self) -> np.ndarray:
        return (self.shortest >= benchmark.LONG_PATH) | (self.shortest < 0)


def at_random(random: np.random.Generator) -> Agent:
    return lambda kept, *_: random.integers(len(benchmark.ACTIONS), size=len(kept))


def walk(atlas: Atlas, episodes: Episodes, agent: Agent, cap: int, strict_done: bool) -> Walks:
    goal = episodes.goal
    state = episodes.start.copy()
    success, length = np.zeros(len(goal), bool), np.zeros(len(goal), int)
    routes = [[start] for start in state.tolist()]
    going = kept = np.arange(len(goal))
    action = np.full(len(goal), benchmark.NO_ACTION)
    for _ in range(cap):
        action = agent(kept, goal[going], state[going], action)
        state[going], success[going], over = atlas.step(
            goal[going], state[going], action, strict_done
        )
        length[going] += 1
        for episode, reached in zip(going, state[going].tolist(), strict=True):
            routes[episode].append(reached)
        kept = np.flatnonzero(~over)
        going = going[kept]
        action = action[kept]
        if not len(going):
            break
    return Walks(success, length, atlas.length(*episodes), routes)
