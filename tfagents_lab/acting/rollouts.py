"""The time-major record of what a batch of environments did, and totals over its episodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.losses.returns import running_sums
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.streams import Draws

LENGTH = "Episode Length"
RETURN = "Episode Return"
SUCCESS = "Episode Success"
SIMILARITY = "Episode Pi Similarity"
LOSS = "Episode Loss"

# From an observation, memory and one step's noise to an action, the next memory and extras.
Actor = Callable[[Any, Any, Any], tuple[tf.Tensor, Any, Any]]


class Rollout(NamedTuple):
    """Every leaf begins with `[T, B]`. `envs.batch_env.Step` describes most."""

    observation: Any
    action: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor
    next_observation: Any
    valid: tf.Tensor
    task: tf.Tensor
    extras: Any  # Whatever else the actor returned.
    info: Any = ()

    @property
    def ended(self) -> tf.Tensor:
        return self.terminated | self.truncated

    @property
    def steps(self) -> tf.Tensor:
        """The number of steps that count towards the budget."""
        return tf.reduce_sum(tf.cast(self.valid, tf.float32))

    @property
    def forget(self) -> tf.Tensor:
        """The flags of the steps after which an episode begins, and of those that only reset."""
        return self.ended | ~self.valid


def roll_out(
    env: BatchEnv, state: Any, memory: Any, act: Actor, noise: Any, draws: Draws
) -> tuple[Any, Any, Rollout]:
    """Takes a step for each row of the actor's nested `noise` `[T, B, ...]`.

    Returns the state and the actor's memory after the last, and the record.
    """

    def step(carry: tuple[Any, Any], noises: tuple[Any, tf.Tensor]) -> tuple[Any, Rollout]:
        state, memory = carry
        observation = env.observe(state)
        task = env.task(state)
        action, memory, extras = act(observation, memory, noises[0])
        state, *outcome, info = env.advance(state, action, noises[1])
        record = Rollout._make([observation, action, *outcome, task, extras, info])
        blank = tf.nest.map_structure(tf.zeros_like, memory)
        return (state, nests.select(record.forget, blank, memory)), record

    env_noise = draws.uniform([*tf.nest.flatten(noise)[0].shape[:2], env.noise_size])
    (state, memory), rollout = nests.scan(step, (state, memory), (noise, env_noise))
    return state, memory, rollout


def summed(tags: Sequence[str]) -> list[str]:
    """Returns the tags that are summed along an episode."""
    return [tag for tag in tags if tag != SUCCESS]


def episode_table(
    rollout: Rollout,
    tags: Sequence[str],
    tasks: int,
    carried: tf.Tensor,
    per_step: Mapping[str, tf.Tensor] | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each task's sums over the episodes that ended, and the totals of those under way.

    The table's columns are the tags, the rollout's sorted `info`, and the number of episodes.
    `carried` `[B, summed tags]` is what episodes under way have so far, and is returned anew.
    `per_step` has the `[T, B]` terms of the tags that a rollout does not hold.
    """
    valid = tf.cast(rollout.valid, tf.float32)
    terms = {LENGTH: tf.ones_like(valid), RETURN: rollout.reward, **(per_step or {})}
    # `[T, tags, B]`, as TensorFlow is slow along a short last axis.
    values = tf.stack([terms[tag] * valid for tag in summed(tags)], axis=1)
    ended = tf.cast(rollout.ended, tf.float32)
    decays = tf.stack([1 - ended] * values.shape[1], axis=1)
    sums, carried = running_sums(values, decays, tf.transpose(carried))

    totals = dict(zip(summed(tags), tf.unstack(sums, axis=1), strict=True))
    totals[SUCCESS] = tf.cast(rollout.terminated & (rollout.reward > 0), tf.float32)
    if SIMILARITY in totals:
        totals[SIMILARITY] /= tf.maximum(totals[LENGTH], 1)
    last = (tf.where(rollout.ended, rollout.info[name], 0.0) for name in sorted(rollout.info))
    columns = [*(ended * totals[tag] for tag in tags), *last, ended]
    if tasks == 1:
        table = tf.reduce_sum(columns, axis=[1, 2])[None]
    else:
        table = tf.math.unsorted_segment_sum(tf.stack(columns, axis=-1), rollout.task, tasks)
    return table, tf.transpose(carried)
