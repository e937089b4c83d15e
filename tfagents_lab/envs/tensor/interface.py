"""What a user writes for an environment that runs inside the training graph.

It imports no TensorFlow, since the subprocesses of other environments load it too.
"""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np


class TensorEnv(abc.ABC):
    """A batch of environments, as pure functions of tensors whose first axis is the batch.

    A state is a tensor, or a dictionary, tuple or named tuple of them. It holds all that changes,
    so that a checkpoint brings the episodes back. All chance comes from `noise`.

    Attributes:
        observation_space: The Gymnasium space of one environment's observation.
        action_space: The Gymnasium space of one environment's action.
        reset_noise: How many random numbers `reset` needs for each environment.
        step_noise: How many `step` needs.
        max_episode_steps: The step at which an episode is truncated, if any.
    """

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    reset_noise: int = 0
    step_noise: int = 0
    max_episode_steps: int | None = None
    render_fps: ClassVar[int] = 30

    @abc.abstractmethod
    def reset(self, noise: Any) -> Any:
        """Returns the first states of B episodes. `noise` is `[B, reset_noise]`, in [0, 1)."""

    @abc.abstractmethod
    def step(self, state: Any, action: Any, noise: Any) -> tuple[Any, Any, Any, Any]:
        """Returns the next state, and the reward, terminated and truncated, which are `[B]`.

        `action` is a batch of the action space, in int32 or float32, and `noise` is
        `[B, step_noise]`. A flag may be a plain False. The run resets the episodes that end.
        """

    @abc.abstractmethod
    def observe(self, state: Any) -> Any:
        """Returns a batch of observations, nested as the observation space is."""

    def info(self, state: Any) -> Mapping[str, Any]:
        """Returns `[B]` numbers or flags by name. Those of an episode's last state are logged."""
        return {}

    def render(self, state: Any) -> np.ndarray | None:
        """Returns `[H, W, 3]` bytes, for one environment's state in NumPy arrays."""
        return None

    def as_gymnasium(self, render_mode: str | None = None) -> gymnasium.Env:
        """Returns one such environment behind Gymnasium's interface."""
        from tfagents_lab.envs.tensor import stepping

        return stepping.single(self, render_mode)
