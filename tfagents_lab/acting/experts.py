"""Experts, which label observations for imitation: tensors, a policy or a user's Python."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.policy import Policy
from tfagents_lab.envs.host.advice import Attempts
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.spaces import MASK, Actions, Observations
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.networks.distributions import Distribution
from tfagents_lab.plumbing.python_calls import call_python


class Question(NamedTuple):
    observation: Any  # `[B, ...]`
    wanted: tf.Tensor  # [B] flags of the rows that need a label.
    env_state: Any  # As the rollout began, which tells whose environments these are.


class Expert:
    """A subclass has `advise` if it labels every row at no cost, and else overrides `answer`."""

    def blank_memory(self, batch: int) -> Any:
        return ()

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        """Returns what it says of `[B, ...]` observations, and its next memory."""
        raise NotImplementedError

    def answer(self, question: Question, memory: Any) -> tuple[Advice, tf.Tensor, Any]:
        """Returns its advice, `[B]` flags of the rows in which that counts, and its next memory."""
        advice, memory = self.advise(question.observation, memory)
        return advice, question.wanted, memory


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


class _PythonExpert(Expert, abc.ABC):
    """Calls Python for the rows that are wanted, and for no others. An answer of None is none."""

    def __init__(
        self, observations: Observations, actions: Actions, distribution: Distribution
    ) -> None:
        self._observations = observations
        self._actions = actions
        self._distribution = distribution
        self._blank = np.zeros_like(actions.from_env([actions.space.sample()]))

    @abc.abstractmethod
    def _asking(self, question: Question) -> tuple[Callable[..., Sequence[Any]], list[tf.Tensor]]:
        """Returns a function from the wanted flags and some tensors to each row's answer."""

    def answer(self, question: Question, memory: Any) -> tuple[Advice, tf.Tensor, Any]:
        ask, tensors = self._asking(question)
        rows = question.wanted.shape[0]
        mask = question.observation[MASK] if self._observations.masked else tf.zeros([rows, 0])
        specs = [
            tf.TensorSpec([rows, *self._blank.shape[1:]], self._blank.dtype),
            tf.TensorSpec([rows], tf.bool),
        ]
        action, answered = call_python(
            lambda mask, *arrays: self._checked(ask(*arrays), mask),
            [mask, question.wanted, *tensors],
            specs,
        )
        return Advice(self._distribution.label(action)), answered, memory

    def _checked(self, answers: Sequence[Any], mask: np.ndarray) -> list[np.ndarray]:
        answered = np.array([answer is not None for answer in answers])
        actions = np.repeat(self._blank, len(answers), axis=0)
        if answered.any():
            given = [answer for answer in answers if answer is not None]
            actions[answered] = checked_actions(self._actions, given)
        if mask.size and (answered & self._actions.forbidden(actions, mask)).any():
            raise InputError("The expert chose an action that the mask forbids.")
        return [actions, answered]


class FunctionExpert(_PythonExpert):
    """Asks a Python function for one action for each observation, as the environment has both."""

    def __init__(self, function: Callable[[Any], Any], *spaces: Any) -> None:
        super().__init__(*spaces)
        self._function = function
        self._attempts = Attempts()

    def _asking(self, question: Question) -> tuple[Callable[..., Sequence[Any]], list[tf.Tensor]]:
        return self._ask, [question.observation[name] for name in self._observations.leaves]

    def _ask(self, wanted: np.ndarray, *leaves: np.ndarray) -> list[Any]:
        arrays = dict(zip(self._observations.leaves, leaves, strict=True))
        answers = [None] * len(wanted)
        for row in np.flatnonzero(wanted).tolist():
            call = functools.partial(self._function, self._observations.row(arrays, row))
            answers[row] = self._attempts.make("an observation", call)
        return answers


class LiveExpert(_PythonExpert):
    """Asks the experts that live beside the environments, as `envs.host.advice` keeps them."""

    def __init__(self, env: HostEnv, *spaces: Any) -> None:
        super().__init__(*spaces)
        self._env = env

    def _asking(self, question: Question) -> tuple[Callable[..., Sequence[Any]], list[tf.Tensor]]:
        return lambda wanted, worker: self._env.ask(int(worker), wanted), [
            question.env_state.worker
        ]


def checked_actions(actions: Actions, answers: Sequence[Any]) -> np.ndarray:
    """Returns an expert's actions as a policy has them, or says why they are none."""
    try:
        return actions.from_env(answers)
    except (TypeError, ValueError) as error:
        raise InputError(f"The expert must return one action of {actions.space}: {error}") from None
