"""Experts, which label observations for imitation: an environment, a policy or a function."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.policy import Policy
from tfagents_lab.envs.spaces import MASK, Actions, Observations
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.networks.distributions import Distribution
from tfagents_lab.plumbing.python_calls import call_python


class Expert(abc.ABC):
    def blank_memory(self, batch: int) -> Any:
        return ()

    @abc.abstractmethod
    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        """Returns what it says of `[B, ...]` observations, and its next memory."""


class TensorExpert(Expert):
    """Asks a function of tensors, such as a built-in environment's table of shortest paths."""

    def __init__(self, advise: Callable[[Any], Advice]) -> None:
        self._advise = advise

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        return self._advise(observation), memory


class PolicyExpert(Expert):
    """Takes the policy's likeliest action. Its memory follows what the learner does."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def blank_memory(self, batch: int) -> Any:
        return self._policy.blank_memory(batch)

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        outputs, memory = self._policy.step(observation, memory)
        action = self._policy.sample(outputs, tf.zeros([]))
        return Advice(self._policy.distribution.label(action)), memory


class FunctionExpert(Expert):
    """Asks a Python function for one action for each observation, as the environment has both."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        observations: Observations,
        actions: Actions,
        distribution: Distribution,
    ) -> None:
        self._function = function
        self._observations = observations
        self._actions = actions
        self._distribution = distribution

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        leaves = [observation[name] for name in self._observations.leaves]
        like = self._actions.from_env([self._actions.space.sample()])
        spec = tf.TensorSpec([leaves[0].shape[0], *like.shape[1:]], like.dtype)
        return Advice(self._distribution.label(call_python(self._ask, leaves, spec))), memory

    def _ask(self, *leaves: np.ndarray) -> list[np.ndarray]:
        arrays = dict(zip(self._observations.leaves, leaves, strict=True))
        rows = range(len(leaves[0]))
        answers = [self._function(self._observations.row(arrays, row)) for row in rows]
        try:
            actions = self._actions.from_env(answers)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The expert function must return one action of {self._actions.space}: {error}"
            ) from None
        if self._observations.masked and self._actions.forbidden(actions, arrays[MASK]).any():
            raise InputError("The expert function chose an action that the mask forbids.")
        return [actions]
