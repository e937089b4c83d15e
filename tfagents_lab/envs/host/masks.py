"""Moves an environment's action mask into its observation, where a policy and a rollout see it."""

from typing import Any, TypeGuard

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.spaces import MASK, Actions
from tfagents_lab.errors import InputError


def stacked(env: gymnasium.Env, frames: int) -> gymnasium.Env:
    """Stacks the last observations, but of a mask inside them, keeps only the newest."""
    own = env.observation_space
    env = gymnasium.wrappers.FrameStackObservation(env, frames)
    if not has_mask(own):
        return env
    parts: Any = env.observation_space
    space = spaces.Dict({**parts.spaces, MASK: own[MASK]})
    return gymnasium.wrappers.TransformObservation(env, _with_newest_mask, space)


def has_mask(space: Any) -> TypeGuard[spaces.Dict]:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def _with_newest_mask(stack: Any) -> dict[str, Any]:
    return {**stack, MASK: stack[MASK][-1]}


class ObserveActionMask(gymnasium.Wrapper):
    """Observes `{"observation": ..., "action_mask": ...}`, unless the observation has a mask."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        if not (sizes := Actions(env.action_space).sizes):
            raise InputError(f"--action_mask needs discrete actions, not {env.action_space}.")
        own = env.observation_space
        self._size = sum(sizes)
        self._has_one = has_mask(own)
        if not self._has_one:
            parts = {"observation": own, MASK: spaces.MultiBinary(self._size)}
            self.observation_space = spaces.Dict(parts)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._observe(observation, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation = self._observe(observation, info, terminated, truncated)
        return observation, reward, terminated, truncated, info

    def _observe(
        self, observation: Any, info: dict[str, Any], terminated: bool = False, cut: bool = False
    ) -> Any:
        """Adds the mask, also at an episode's end, since DQN bootstraps under it after a time
        limit.
        """
        if self._has_one:
            return observation
        mask = None if terminated else self._mask(info)
        if terminated or (cut and not np.any(mask)):
            mask = np.ones(self._size, np.int8)
        if mask is None:
            raise InputError(
                f'--action_mask, but the environment has no info["{MASK}"] and no action_masks().'
            )
        return {"observation": observation, MASK: mask}

    def _mask(self, info: dict[str, Any]) -> Any:
        mask = info.get(MASK)
        if mask is None and self.env.has_wrapper_attr("action_masks"):
            mask = self.env.get_wrapper_attr("action_masks")()
        if mask is None:
            return None
        flat = np.hstack(mask) if isinstance(mask, tuple | list) else np.ravel(mask)
        if flat.size != self._size:
            raise InputError(
                f"The action mask has {flat.size} flags, but {self.action_space} has {self._size} "
                "choices. Give 1 or 0 for each choice, and not a list of those that are allowed."
            )
        if np.count_nonzero(other := flat != (flags := flat.astype(bool))):
            raise InputError(
                f"The action mask holds {flat[other][0]}. Give 1 or 0 for each choice."
            )
        return flags.astype(np.int8)
