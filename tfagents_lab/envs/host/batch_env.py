"""Gymnasium environments as a step of a graph, so that a whole rollout is still one call."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.batch_env import BatchEnv, Step
from tfagents_lab.envs.host.batches import Batch
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.plumbing.python_calls import call_python


class Handle(NamedTuple):
    worker: tf.Tensor
    observation: dict[str, tf.Tensor]


class HostEnv(BatchEnv):
    """Holds a batch for each worker. Each batch is shared out evenly between the tasks."""

    noise_size, can_be_saved = 0, False

    def __init__(self, tasks: Tasks, size: int) -> None:
        self._tasks, self.tasks = tasks, tasks.names
        self.has_reset_steps = tasks.has_reset_steps
        self._rows = np.arange(size, dtype=np.int32) * len(self.tasks) // size
        self._batches: dict[int, Batch] = {}
        observation = {
            name: tf.TensorSpec((size, *leaf.shape), leaf.dtype)
            for name, leaf in tasks.observations.leaves.items()
        }
        flag = tf.TensorSpec([size], tf.bool)
        self._specs = Step(observation, tf.TensorSpec([size]), flag, flag, observation, flag)

    def start(self, worker: int, size: int, seed: tf.Tensor) -> Handle:
        self._batches[worker] = batch = self._tasks.open(self._rows)
        seeds = np.random.default_rng(seed.numpy()).integers(2**30, size=size).tolist()
        return Handle(tf.constant(worker), tf.nest.map_structure(tf.constant, batch.reset(seeds)))

    def advance(self, state: Handle, action: tf.Tensor, noise: tf.Tensor) -> Step:
        step = call_python(self._step, [state.worker, action], self._specs)
        return step._replace(state=Handle(state.worker, step.state))

    def observe(self, state: Handle) -> dict[str, tf.Tensor]:
        return state.observation

    def example_observation(self) -> dict[str, tf.Tensor]:
        return {name: tf.zeros(spec.shape, spec.dtype) for name, spec in self._specs.state.items()}

    def task(self, state: Handle) -> tf.Tensor:
        return tf.constant(self._rows)

    def close(self, worker: int) -> None:
        if batch := self._batches.pop(worker, None):
            batch.close()

    def _step(self, worker: np.ndarray, actions: np.ndarray) -> list[Any]:
        following, reward, terminated, truncated, reached, valid = self._batches[int(worker)].step(
            actions
        )
        flags = terminated, truncated > terminated
        return [*following.values(), reward, *flags, *reached.values(), valid]
