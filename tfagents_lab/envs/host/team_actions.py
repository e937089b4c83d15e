"""The agents' own action spaces as one of the team's, padded to the largest."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError, RunError

CONTROLS = "controls"

Masks = Mapping[int, Any]  # By the row of each agent in play: its own mask, or 1 if it has none.


class Choices:
    """Discrete actions. They add two leaves to the team's observation:

    last_actions  [n] -1 at first
    action_mask   [n * choices] an agent that is not in play has only its first
    """

    def __init__(self, task: str, agents: Sequence[Any], own: Sequence[spaces.Discrete]) -> None:
        self._task = task
        self._agents = agents
        self._starts = [int(each.start) for each in own]
        self._sizes = [int(each.n) for each in own]
        self._shape = count, most = len(own), max(self._sizes)
        self.space = spaces.MultiDiscrete([most] * count)
        self.leaves: dict[str, gymnasium.Space] = {
            "last_actions": spaces.MultiDiscrete([most + 1] * count, start=[-1] * count),
            MASK: spaces.MultiBinary(count * most),
        }

    def of_agent(self, row: int, action: Any) -> int:
        return self._starts[row] + int(action)

    def observe(self, masks: Masks, last: Any, over: bool) -> dict[str, np.ndarray]:
        mask = np.zeros(self._shape, np.int8)
        mask[:, 0] = 1
        for row, free in masks.items():
            size = self._sizes[row]
            if not isinstance(free, int):
                self._check(row, free, over)
            mask[row, :size] = free
        if over:
            mask[:, 0] |= ~mask.any(axis=1)
        last_actions = np.full(len(mask), -1) if last is None else np.array(last)
        return {"last_actions": last_actions, MASK: mask.ravel()}

    def _check(self, row: int, free: Any, over: bool) -> None:
        gave = f"{self._task} gave {self._agents[row]} a mask"
        if np.shape(free) not in ((), (size := self._sizes[row],)):
            raise RunError(f"{gave} of shape {np.shape(free)} for its {size} actions.")
        if not over and not np.any(free):
            raise RunError(f"{gave} that allows no action.")


class Controls:
    """Box actions, flattened to a row for each agent. They add a leaf to the team's observation:

    controls  [n * dimensions] 1 where an entry of the action is that of an agent in play
    """

    def __init__(self, own: Sequence[spaces.Box]) -> None:
        self._own = own
        self._sizes = [each.low.size for each in own]
        self._shape = len(own), max(self._sizes)
        low = np.full(self._shape, -1, np.float32)
        high = np.full(self._shape, 1, np.float32)
        for row, each in enumerate(own):
            low[row, : each.low.size] = each.low.ravel()
            high[row, : each.low.size] = each.high.ravel()
        self.space = spaces.Box(low, high)
        self.leaves: dict[str, gymnasium.Space] = {CONTROLS: spaces.MultiBinary(low.size)}

    def of_agent(self, row: int, action: Any) -> np.ndarray:
        own = self._own[row]
        values = np.asarray(action[: self._sizes[row]], own.dtype)
        # Its bounds may be finer than float32.
        return np.clip(values, own.low.ravel(), own.high.ravel()).reshape(own.shape)

    def observe(self, masks: Masks, last: Any, over: bool) -> dict[str, np.ndarray]:
        controls = np.zeros(self._shape, np.int8)
        for row in masks:
            controls[row, : self._sizes[row]] = 1
        return {CONTROLS: controls.ravel()}


def join(task: str, agents: Sequence[Any], own: Sequence[Any]) -> Choices | Controls:
    if all(isinstance(each, spaces.Discrete) for each in own):
        return Choices(task, agents, own)
    if all(isinstance(each, spaces.Box) and each.dtype.kind == "f" for each in own):
        return Controls(own)
    found = ", ".join(f"{agent} has {each}" for agent, each in zip(agents, own, strict=True))
    raise InputError(
        f"A team needs Discrete actions for every agent, or a Box of floats for every agent, but "
        f"in {task}, {found}."
    )
