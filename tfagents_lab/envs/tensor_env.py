"""Environments as pure batched TensorFlow functions, so that a whole rollout is one graph call."""

import abc
from typing import Any, NamedTuple

import tensorflow as tf


class Transition(NamedTuple):
    state: Any
    reward: tf.Tensor  # [B]
    terminated: tf.Tensor  # [B] the episode has truly ended.
    truncated: tf.Tensor  # [B] it was cut short by a time limit. Never set with `terminated`.


class Advice(NamedTuple):
    """What an expert says of a state."""

    policy: tf.Tensor  # [B, A] all zero where it has nothing to say.
    distance: tf.Tensor  # [B] steps to the goal; -1 if unknown.


class TensorEnv(abc.ABC):
    """States and observations are nested tensors whose first axis is the batch.

    All chance comes from `noise`, `[B, noise_size]` uniform numbers. `reset` and `step` may be
    given the same ones, so they use different columns.
    """

    tasks: tuple[str, ...]
    noise_size: int

    @abc.abstractmethod
    def reset(self, noise: tf.Tensor) -> Any:
        """The first state of a new episode for each row."""

    @abc.abstractmethod
    def step(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        """Never resets: the state after an episode's last step gives its final observation."""

    @abc.abstractmethod
    def observe(self, state: Any) -> Any:
        """An observation, in the compact form in which rollouts store it."""

    @abc.abstractmethod
    def task(self, state: Any) -> tf.Tensor:
        """`[B]` an index into `tasks`."""

    def inputs(self, observation: Any) -> Any:
        """What the network is given for an observation."""
        return observation
