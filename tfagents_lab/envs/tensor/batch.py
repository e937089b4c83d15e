"""A user's tensor environment as the batch that rollouts step."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.host import infos
from tfagents_lab.envs.spaces import LATEST, Actions, Observations
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.envs.tensor_env import TensorBatch, Transition


class Timed(NamedTuple):
    """The state of an environment that has `max_episode_steps`."""

    own: Any
    steps: tf.Tensor  # [B] taken in this episode.


class SpacedBatch(TensorBatch):
    """Gives the environment its own actions, names its observations, and keeps its time limit.

    Its noise is that of `reset` and then that of `step`, so that the two are independent.
    """

    def __init__(self, env: TensorEnv, task: str = "env", version: int = LATEST) -> None:
        self.env = env
        self.tasks = (task,)
        self.noise_size = env.reset_noise + env.step_noise
        self.observations = Observations(env.observation_space, version)
        self.actions = Actions(env.action_space, version)
        self._names = infos.Names()
        self.info_names = tuple(sorted(self.info(self.reset(tf.zeros([1, self.noise_size])))))

    def reset(self, noise: tf.Tensor) -> Any:
        env = self.env
        state = env.reset(noise[:, : env.reset_noise] if env.step_noise else noise)
        return Timed(state, tf.zeros(noise.shape[:1], tf.int32)) if env.max_episode_steps else state

    def step(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        return self.take(state, to_env(self.actions, action), noise)

    def take(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        """Steps with actions that are the environment's own already."""
        env = self.env
        after, reward, *flags = env.step(self.own(state), action, noise[:, env.reset_noise :])
        terminated, truncated = (
            tf.fill(action.shape[:1], flag) if isinstance(flag, bool) else flag for flag in flags
        )
        if env.max_episode_steps:
            after = Timed(after, state.steps + 1)
            truncated |= after.steps >= env.max_episode_steps
        return Transition(after, tf.cast(reward, tf.float32), terminated, truncated & ~terminated)

    def observe(self, state: Any) -> dict[str, tf.Tensor]:
        observation = self.env.observe(self.own(state))
        leaves = self.observations.leaves.items()
        return {name: tf.cast(leaf.of(observation), leaf.dtype) for name, leaf in leaves}

    def task(self, state: Any) -> tf.Tensor:
        return tf.zeros(tf.nest.flatten(state)[0].shape[:1], tf.int32)

    def info(self, state: Any) -> dict[str, tf.Tensor]:
        return {
            name: tf.cast(value, tf.float32)
            for name, value in self.env.info(self.own(state)).items()
            if not name.startswith("_") and self._names.admits(name)
        }

    def own(self, state: Any) -> Any:
        """Returns the environment's own state, in new containers that it is free to change."""
        own = state.own if self.env.max_episode_steps else state
        return tf.nest.map_structure(lambda leaf: leaf, own)


def to_env(actions: Actions, action: tf.Tensor) -> tf.Tensor:
    """Does what `Actions.to_env` does, in a graph."""
    if action.shape != (shape := (action.shape[0], *(actions.space.shape or ()))):
        action = tf.reshape(action, shape)
    if actions.sizes:
        return action + actions.starts.astype(np.int32) if actions.starts.any() else action

    def spread(values: np.ndarray) -> np.ndarray:
        return np.full(shape, values, np.float32)  # Faster than broadcasting.

    scaled = spread(actions.centre) + spread(actions.radius) * action
    return tf.clip_by_value(scaled, spread(actions.low), spread(actions.high))
