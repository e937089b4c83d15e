"""A cooperative game of one step, whose optimum is the largest entry of its payoff table."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

_PAYOFF = ((12, -0.1, -0.1), (-0.1, 0, 0), (-0.1, 0, 0))  # The easy game of pymarl2.


class MatrixGameEnv(gymnasium.Env):
    """`payoff` has an axis for each agent, and along it an entry for each of its actions."""

    def __init__(self, payoff: ArrayLike = _PAYOFF) -> None:
        self._payoff = np.array(payoff, float)
        if not self._payoff.ndim or not self._payoff.size:
            raise ValueError("payoff must be a table, such as [[1, 0], [0, 2]]")
        self.action_space = spaces.Tuple(map(spaces.Discrete, self._payoff.shape))
        self.observation_space = spaces.Tuple([spaces.Box(0, 1, (1,))] * self._payoff.ndim)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observe(), float(self._payoff[tuple(action)]), True, False, {}

    def _observe(self) -> tuple[np.ndarray, ...]:
        return tuple(np.ones(1, np.float32) for _ in self._payoff.shape)
