"""Who labels DAgger's observations: the world itself, a trained run, or a user's function."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.acting.policy import Policy
from tfagents_lab.config import commands
from tfagents_lab.config.trainers.acting import BUILT_IN_WORLDS, WorldSettings
from tfagents_lab.config.trainers.dagger import DaggerSettings
from tfagents_lab.config.worlds.gym import user_function
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.python_calls import call_python
from tfagents_lab.runtime import evaluation
from tfagents_lab.trainers.base.acting import WorldTrainer
from tfagents_lab.worlds.gym import GymWorld
from tfagents_lab.worlds.world import World


class Expert(abc.ABC):
    def blank_memory(self, batch: int) -> Any:
        return ()

    @abc.abstractmethod
    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        """What it says of `[B, ...]` observations, and its next memory."""


def choose(settings: DaggerSettings, world: World, function: Any, **parts: Any) -> Expert:
    """`function` and `parts` are what was passed to the Python API."""
    if not isinstance(world, GymWorld):
        return _BuiltIn(world.env)
    if settings.expert_function:
        return _Function(
            user_function("expert_function", settings.expert_function, function), world
        )
    if settings.expert_run:
        return _Trained(_policy_of_run(settings, **parts))
    raise InputError("In a Gymnasium environment, DAgger needs --expert_run or --expert_function.")


class _BuiltIn(Expert):
    def __init__(self, env: Any) -> None:
        self._env = env

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        return self._env.advise(observation), memory


class _Trained(Expert):
    """Takes the policy's likeliest action. Its memory follows what the learner does."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def blank_memory(self, batch: int) -> Any:
        return self._policy.blank_memory(batch)

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        outputs, memory = self._policy.step(observation, memory)
        distribution = self._policy.distribution
        return Advice(distribution.label(distribution.sample(outputs, tf.zeros([])))), memory


class _Function(Expert):
    def __init__(self, function: Callable[[Any], Any], world: GymWorld) -> None:
        self._function, self._distribution = function, world.policy.distribution
        self._observations, self._actions = world.tasks.observations, world.tasks.actions
        like = self._actions.from_env([self._actions.space.sample()] * world.batch)
        self._spec = tf.TensorSpec(like.shape, like.dtype)

    def advise(self, observation: Any, memory: Any) -> tuple[Advice, Any]:
        leaves = [observation[name] for name in self._observations.leaves]
        return Advice(self._distribution.label(call_python(self._ask, leaves, self._spec))), memory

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


def _policy_of_run(settings: DaggerSettings, **parts: Any) -> Policy:
    """Built for the learner's environment, so that other spaces are refused by name."""
    assert settings.expert_run
    try:
        saved = commands.saved(settings.expert_run)
        if not isinstance(saved, WorldSettings) or saved.env in BUILT_IN_WORLDS:
            raise InputError("It was not trained in a Gymnasium environment.")
        shared = ["env", "env_kwargs", "action_mask", "frame_stack", "fire_on_reset"]
        shared += ["end_on_life_loss", "vectorization"]
        here = dataclasses.replace(saved, **{name: getattr(settings, name) for name in shared})
        trainer = evaluation.load(here, evaluation.best_or_latest(here), **parts)[0]
    except InputError as error:
        raise InputError(f"--expert_run={settings.expert_run}: {error}") from None
    assert isinstance(trainer, WorldTrainer)
    return trainer.policy
