"""Whole episodes from random starts, with no expert in the loop: validation and evaluation."""

import dataclasses
from collections.abc import Callable

import numpy as np

from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.rewards import COLLISION, GOAL, STEP
from tfagents_lab.envs.navigation.scene import ACTIONS, NO_MOVE

# From views `[B, H]` and targets `[B]`, as rows of the feature table, and the last moves `[B]`, to
# logits `[B, A]`. The last argument says which rows of the last call are left, or at first None.
Logits = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]
# From logits and the expert's policy, both `[B, A]`, to `[B, M]` figures summed over each episode.
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Walks:
    """One entry for each episode."""

    length: np.ndarray
    success: np.ndarray
    shortest: np.ndarray
    collisions: np.ndarray
    measured: np.ndarray  # [E, M]
    routes: list[list[int]]  # The states passed, if asked for.

    @property
    def spl(self) -> np.ndarray:
        """Success weighted by path length (Anderson et al., 2018)."""
        return self.success * self.shortest / self.length

    @property
    def returns(self) -> np.ndarray:
        others = self.length - self.success - self.collisions
        return self.success * GOAL + self.collisions * COLLISION + others * STEP


@dataclasses.dataclass(frozen=True)
class Course:
    """The rules of a set of episodes. Any policy meets the same starts."""

    atlas: Atlas
    variants: int
    history: int
    cap: int
    seed: tuple[int, ...]

    def walk(
        self,
        goals: np.ndarray,
        policy: Logits,
        temperature: float,
        measure: Measure | None = None,
        keep_routes: bool = False,
        shown: np.ndarray | None = None,
    ) -> Walks:
        """Plays one episode for each of `goals`. Those that have ended leave the batch.

        `shown` are states whose views the policy is given in place of the goals' own.
        """
        atlas = self.atlas
        random = np.random.default_rng(self.seed)

        def look(states: np.ndarray) -> np.ndarray:
            return states * self.variants + random.integers(
                self.variants, size=len(states), dtype=np.int32
            )

        state = atlas.starts[atlas.first_row[goals] + random.integers(atlas.start_count[goals])]
        shortest = atlas.distances[atlas.pair(goals, state)]
        views = np.repeat(look(state)[:, None], self.history, axis=1)
        target = look(goals if shown is None else shown)
        move = np.full(len(goals), NO_MOVE, np.int32)
        length = np.zeros(len(goals), int)
        live = np.arange(len(goals))
        collisions, measured = np.zeros(len(goals), int), np.zeros((len(goals), 0))
        routes = [[start] for start in state.tolist()] if keep_routes else []
        going = None
        for step in range(self.cap):
            logits = policy(views, target[live], move[live], going)
            if measure:
                figures = measure(logits, atlas.policy[atlas.pair(goals[live], state[live])])
                measured = measured if step else np.zeros((len(goals), figures.shape[1]))
                measured[live] += figures
            action = np.argmax(logits + temperature * random.gumbel(size=logits.shape), axis=1)
            reached = atlas.successors[state[live], action]
            collisions[live] += reached == state[live]
            move[live] = action + len(ACTIONS) * (reached == state[live])
            state[live] = reached
            length[live] += 1
            for episode in live if keep_routes else ():
                routes[episode].append(int(state[episode]))
            going = state[live] != goals[live]
            views = np.column_stack([views[:, 1:], look(state[live])])[going]
            if not len(live := live[going]):
                break
        return Walks(length, state == goals, shortest, collisions, measured, routes)

    def random_policy(self, views: np.ndarray, *_: np.ndarray | None) -> np.ndarray:
        return np.zeros((len(views), self.atlas.successors.shape[1]))
