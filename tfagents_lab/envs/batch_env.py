"""What a rollout needs of a batch of environments, whether tensors or Python step them."""

import abc
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.envs.host.infos import Totals
from tfagents_lab.errors import InputError


class Step(NamedTuple):
    state: Any  # To go on from: a new episode's where one has ended.
    reward: tf.Tensor  # [B]
    terminated: tf.Tensor  # [B] the episode has truly ended.
    truncated: tf.Tensor  # [B] it was cut short by a time limit. Never set with `terminated`.
    next_observation: Any  # Before any reset, so an episode's final one where it ends.
    valid: tf.Tensor  # [B] false where the step only reset the environment.
    info: Any = ()  # If any, `[B]` numbers by name, of the state before any reset.


class BatchEnv(abc.ABC):
    """States and observations are nested tensors. An observation's first axis is the batch."""

    tasks: tuple[str, ...]
    noise_size: int  # Uniform numbers that each row needs for a step.
    can_be_saved: bool  # Whether the state is all there is to the environments.
    has_reset_steps = False  # Whether a `Step` may be other than `valid`.
    info_names: tuple[str, ...] = ()  # The keys of a `Step`'s `info`, sorted.

    @abc.abstractmethod
    def start(self, worker: int, size: int, seed: tf.Tensor) -> Any:
        """Returns the state of a worker's first episodes."""

    @abc.abstractmethod
    def advance(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Step: ...

    @abc.abstractmethod
    def observe(self, state: Any) -> Any:
        """Returns an observation, in the compact form in which rollouts store it."""

    @abc.abstractmethod
    def example_observation(self) -> Any:
        """Returns any batch of observations, for its shapes and types."""

    @abc.abstractmethod
    def task(self, state: Any) -> tf.Tensor:
        """Returns `[B]` indices into `tasks`."""

    def inputs(self, observation: Any) -> Any:
        """Returns what the network is given for an observation."""
        return observation

    def call(self, worker: int, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Calls a method of each of a worker's environments, even before `start`."""
        raise InputError(
            f"{method} cannot be called: these environments are tensors in a compiled graph, which "
            "no method can change. Keep what changes in their state, or train in Gymnasium "
            "environments with --vectorization=inline."
        )

    def take_info(self, worker: int) -> Totals:
        """Returns, and forgets, the totals of the last `info` of episodes that Python stepped."""
        return {}

    def close(self, worker: int) -> None:  # noqa: B027 (optional)
        """Releases what `start` took."""
