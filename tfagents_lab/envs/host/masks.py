"""Moves an environment's action mask into its observation, where a policy and a rollout see it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.spaces import MASK, Actions
from tfagents_lab.errors import InputError


class ObserveActionMask(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        if not (sizes := Actions(env.action_space).sizes):
            raise InputError(f"--action_mask needs discrete actions, not {env.action_space}.")
        own, self._size = env.observation_space, sum(sizes)
        self._has_one = isinstance(own, spaces.Dict) and MASK in own.spaces
        if not self._has_one:
            parts = {"observation": own, MASK: spaces.MultiBinary(self._size)}
            self.observation_space = spaces.Dict(parts)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._observe(observation, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            self._observe(observation, info, terminated or truncated),
            reward,
            terminated,
            truncated,
            info,
        )

    def _observe(self, observation: Any, info: dict[str, Any], ended: bool = False) -> Any:
        if self._has_one:
            return observation
        if ended:  # No action follows, so many environments give no mask.
            mask = np.ones(self._size)
        elif MASK in info:
            mask = info[MASK]
        elif self.env.has_wrapper_attr("action_masks"):
            mask = self.env.get_wrapper_attr("action_masks")()
        else:
            raise InputError(
                f'--action_mask, but the environment has no info["{MASK}"] and no action_masks().'
            )
        flat = np.hstack(mask) if isinstance(mask, tuple | list) else np.ravel(mask)
        return {"observation": observation, MASK: flat.astype(np.int8)}
