"""The time-major record of what a batch of environments did, and totals over its episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.envs.tensor_env import TensorEnv
from tfagents_lab.nests import scan, select
from tfagents_lab.runtime.streams import Draws

# From an observation and one row of noise for each environment to an action and extras.
Actor = Callable[[Any, tf.Tensor], tuple[tf.Tensor, Any]]


class Rollout(NamedTuple):
    """Every leaf begins with `[T, B]`."""

    observation: Any
    action: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor
    next_observation: Any  # Before any reset, so an episode's final one where it ends.
    task: tf.Tensor
    extras: Any  # Whatever else the actor returned.

    @property
    def ended(self) -> tf.Tensor:
        return self.terminated | self.truncated


def unroll(
    env: TensorEnv, state: Any, act: Actor, noise: tf.Tensor, draws: Draws
) -> tuple[Any, Rollout]:
    """The state after a step for each row of the actor's `noise` `[T, B, ...]`, and the record."""

    def step(state: Any, noises: tuple[tf.Tensor, tf.Tensor]) -> tuple[Any, Rollout]:
        observation = env.observe(state)
        action, extras = act(observation, noises[0])
        after, reward, terminated, truncated = env.step(state, action, noises[1])
        following, task = env.observe(after), env.task(state)
        record = Rollout(
            observation, action, reward, terminated, truncated, following, task, extras
        )
        return select(record.ended, env.reset(noises[1]), after), record

    return scan(step, state, (noise, draws.uniform([*noise.shape[:2], env.noise_size])))


def episode_totals(
    values: tf.Tensor, ended: tf.Tensor, carried: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Sums `values` `[T, B, K]` over episodes, which end where `ended` `[T, B]`.

    `carried` `[B, K]` is what earlier rollouts add to each first episode. Returns each step's
    episode's total `[T, B, K]`, and what the unfinished episodes carry on.
    """
    length, batch = ended.shape
    ends, first = tf.cast(ended, tf.int32), tf.range(batch) * (length + 1)
    episode = first + tf.cumsum(ends, exclusive=True)
    totals = tf.math.unsorted_segment_sum(
        tf.concat([carried[None], values], 0),
        tf.concat([first[None], episode], 0),
        batch * (length + 1),
    )
    return tf.gather(totals, episode), tf.gather(totals, first + tf.reduce_sum(ends, axis=0))


def by_task(values: tf.Tensor, rollout: Rollout, tasks: int) -> tf.Tensor:
    """`[tasks, K + 1]` the sums of `values` `[T, B, K]` where episodes end, then their number."""
    counted = tf.concat([values, tf.ones_like(values[..., :1])], axis=-1)
    return tf.math.unsorted_segment_sum(counted, tf.where(rollout.ended, rollout.task, -1), tasks)
