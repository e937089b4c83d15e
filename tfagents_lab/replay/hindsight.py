"""Hindsight relabelling (Andrychowicz et al., 2017): a step aims at what its episode reached."""

import dataclasses
from collections.abc import Callable

import numpy as np

from tfagents_lab.errors import RunError
from tfagents_lab.replay import sampling
from tfagents_lab.replay.buffer import NONE, ReplayBuffer, Steps
from tfagents_lab.replay.sampling import Paths, Transitions

_HORIZON = 1000  # The most steps between a step and its new goal, which bounds a draw's time.

# It takes `[N, ...]` achieved and desired goals, and returns `[N]` values.
GoalFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclasses.dataclass
class Hindsight:
    """Relabels a `share` of the steps. `achieved` and `desired` number the observation's leaves."""

    share: float
    achieved: int
    desired: int
    reward: GoalFunction
    terminates: GoalFunction | None
    _checked: int = 0
    _unexplained: int = 0

    def check(self, steps: Steps) -> None:
        """Fails once the rewards of real steps are seen not to follow from their goals.

        A few may differ where rounding to float32 has moved a distance across a threshold.
        """
        if not len(paid := steps.reward[steps.valid]):
            return
        achieved = steps.next_observation[self.achieved][steps.valid]
        computed = self.reward(achieved, steps.observation[self.desired][steps.valid])
        wrong = np.flatnonzero(~np.isclose(computed, paid, rtol=1e-3, atol=1e-3))
        self._checked += len(paid)
        self._unexplained += len(wrong)
        if len(wrong) and self._unexplained > 3 + self._checked / 10_000:
            raise RunError(
                f"a step paid {paid[wrong[0]]:g}, but compute_reward gives {computed[wrong[0]]:g} "
                "for it. Under --hindsight, rewards must follow from the two goals alone."
            )

    def transitions(
        self, replay: ReplayBuffer, paths: Paths, random: np.random.Generator
    ) -> Transitions:
        """Returns what `sampling.transitions` does, with new goals, rewards and terminations."""
        ring = replay.ring
        chosen = random.random(paths.serials.shape[:-1]) < self.share
        serials = paths.serials[chosen]
        if not len(serials):
            return sampling.transitions(replay, paths)
        goals = ring.read(f"frame{self.achieved}", later_steps(replay, serials[:, 0], random))
        reached = ring.read(f"frame{self.achieved}", serials)
        new_goals = np.broadcast_to(goals[:, None], reached.shape)

        terminated = ring.read("terminated", serials)
        if self.terminates:  # An end that the old goal does not explain stands.
            old_goals = ring.read(f"frame{self.desired}", ring.read("previous", serials))
            terminated &= ~_each_step(self.terminates, reached, old_goals).astype(bool)
            terminated |= _each_step(self.terminates, reached, new_goals).astype(bool)
        filled = paths.filled[chosen] & (np.cumsum(terminated, axis=1) == terminated)
        last = np.arange(len(serials)), filled.sum(axis=1) - 1

        cut = Paths(paths.serials.copy(), paths.filled.copy())
        cut.serials[chosen] = np.where(filled, serials, serials[last][:, None])
        cut.filled[chosen] = filled
        drawn = sampling.transitions(replay, cut)
        drawn.observation[self.desired][chosen] = goals
        drawn.next_observation[self.desired][chosen] = goals
        drawn.rewards[chosen] = _each_step(self.reward, reached, new_goals)
        drawn.terminated[chosen] = terminated[last]
        return drawn


def later_steps(
    replay: ReplayBuffer, serials: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Returns, for each step, itself or a later one of its episode, all with equal chances."""
    picked = serials.copy()
    rows = np.arange(len(serials))
    for seen in range(2, _HORIZON + 1):
        serials = replay.ring.read("following", serials)
        goes_on = serials != NONE
        if not len(rows := rows[goes_on]):
            break
        serials = serials[goes_on]
        taken = random.random(len(rows)) * seen < 1
        picked[rows[taken]] = serials[taken]
    return picked


def _each_step(function: GoalFunction, *goals: np.ndarray) -> np.ndarray:
    """Returns `[N, n]` results for `[N, n, ...]` goals."""
    leading = goals[0].shape[:2]
    return function(*(each.reshape(-1, *each.shape[2:]) for each in goals)).reshape(leading)
