"""CartPole with its velocities hidden, which only a policy with memory can balance."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv


class CartPoleNoVelocityEnv(CartPoleEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode=render_mode)
        limits = np.array([self.x_threshold, self.theta_threshold_radians], np.float32)
        self.observation_space = spaces.Box(-2 * limits, 2 * limits)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        observation, info = super().reset(seed=seed, options=options)
        return observation[::2], info

    def step(self, action: Any) -> tuple[Any, ...]:
        observation, *outcome = super().step(action)
        return observation[::2], *outcome
