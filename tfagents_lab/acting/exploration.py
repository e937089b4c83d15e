"""How the workers of an off-policy trainer mix chance into their network's choices."""

import abc
import math
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfagents_lab.config.trainers.off_policy import ExplorationSettings
from tfagents_lab.networks.distributions import Categorical, allowed


class Exploration(abc.ABC):
    name = ""  # Of the amount in the logs, if it is logged.

    @abc.abstractmethod
    def amount(self, step: int) -> float:
        """Returns how much to explore at this global step."""

    @abc.abstractmethod
    def act(
        self, outputs: Mapping[str, tf.Tensor], amount: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        """Returns `[B, ...]` actions, with the `noise` of the policy's distribution."""


class EpsilonExploration(Exploration):
    """Each part of an action is random with probability epsilon, and else the network's.

    That is its best choice, or if `soft`, a draw from the softmax. All parts have equal sizes.
    """

    name = "Epsilon"

    def __init__(
        self, settings: ExplorationSettings, distribution: Categorical, soft: bool = False
    ) -> None:
        self._settings = settings
        self._distribution = distribution
        self._probabilities = epsilon_soft if soft else epsilon_greedy

    def amount(self, step: int) -> float:
        return self._settings.exploration_at(step)

    def act(
        self, outputs: Mapping[str, tf.Tensor], amount: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        logits = outputs["logits"]
        by_part = tf.reshape(logits, [-1, self._distribution.sizes[0]])
        probabilities = tf.reshape(self._probabilities(by_part, amount), logits.shape)
        return self._distribution.follow(probabilities, noise)


class WarmUpExploration(Exploration):
    """Box actions are uniform until the warm-up ends. Then they are `choose(outputs, noise)`."""

    def __init__(self, warmup_steps: int, choose: Callable[[Any, tf.Tensor], tf.Tensor]) -> None:
        self._warmup_steps = warmup_steps
        self._choose = choose

    def amount(self, step: int) -> float:
        return float(step < self._warmup_steps)

    def act(
        self, outputs: Mapping[str, tf.Tensor], amount: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        uniform = tf.math.erf(noise / math.sqrt(2))  # From -1 to 1, as the noise is normal.
        return tf.where(amount > 0, uniform, self._choose(outputs, noise))


def epsilon_greedy(logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """Returns the probabilities of taking the best action, or with `epsilon`, any allowed one."""
    return _mix(tf.one_hot(tf.argmax(logits, -1), logits.shape[-1]), logits, epsilon)


def epsilon_soft(logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """Returns the probabilities of drawing from the softmax, or with `epsilon`, at random."""
    return _mix(tf.nn.softmax(logits), logits, epsilon)


def _mix(own: tf.Tensor, logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
    """Mixes in uniform choices. The result is all 0 where no action is allowed."""
    free = tf.cast(allowed(logits), tf.float32)
    each = epsilon / tf.maximum(tf.reduce_sum(free, axis=-1, keepdims=True), 1)
    return free * ((1 - epsilon) * own + each)
