"""Environments as pure batched TensorFlow functions, whose state a checkpoint can hold."""

import abc
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.batch_env import BatchEnv, Step
from tfagents_lab.plumbing.nests import select


class Transition(NamedTuple):
    state: Any
    reward: tf.Tensor  # [B]
    terminated: tf.Tensor  # [B]
    truncated: tf.Tensor  # [B] never set with `terminated`.


class Advice(NamedTuple):
    """What an expert says of a state."""

    policy: tf.Tensor  # [B, A] each choice's probability (all 0 for no idea), or a Box action.
    distance: Any = ()  # [B] steps to the goal, if it can tell them; -1 where unknown.


class TensorBatch(BatchEnv):
    """Resets the episodes that end. The built-in worlds and users' `TensorEnv`s share it.

    All chance comes from `noise`, `[B, noise_size]` uniform numbers. `reset` and `step` may be
    given the same ones, so they use different columns.
    """

    can_be_saved = True

    @abc.abstractmethod
    def reset(self, noise: tf.Tensor) -> Any:
        """Returns the first state of a new episode for each row."""

    @abc.abstractmethod
    def step(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        """Steps without resetting, so an episode's last state gives its final observation."""

    def info(self, state: Any) -> dict[str, tf.Tensor]:
        """Returns `[B]` numbers by name, which are logged for an episode's last state."""
        return {}

    def start(self, worker: int, size: int, seed: tf.Tensor) -> Any:
        return self.reset(tf.random.stateless_uniform([size, self.noise_size], seed))

    def example_observation(self) -> Any:
        return self.observe(self.reset(tf.zeros([1, self.noise_size])))

    def advance(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Step:
        after, reward, terminated, truncated = self.step(state, action, noise)
        state = select(terminated | truncated, self.reset(noise), after)
        valid = tf.ones_like(terminated)
        info = self.info(after)
        return Step(state, reward, terminated, truncated, self.observe(after), valid, info)


def pick(uniform: tf.Tensor, count: tf.Tensor | np.ndarray | int) -> tf.Tensor:
    """Returns whole numbers from 0 to `count - 1`."""
    return tf.cast(uniform * tf.cast(count, tf.float32), tf.int32)
