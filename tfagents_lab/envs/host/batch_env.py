"""Gymnasium environments as a step of a graph, so that a whole rollout is still one call."""

import dataclasses
import threading
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.batch_env import BatchEnv, Step
from tfagents_lab.envs.host import infos
from tfagents_lab.envs.host.batches import Batch, Call
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.plumbing.generators import seed_global_generators
from tfagents_lab.plumbing.python_calls import call_python


@dataclasses.dataclass
class _Opened:
    """A worker's environments. The lock keeps a call from falling inside a step."""

    batch: Batch
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    totals: infos.Totals = dataclasses.field(default_factory=dict)


class Handle(NamedTuple):
    worker: tf.Tensor
    observation: dict[str, tf.Tensor]


class HostEnv(BatchEnv):
    """Holds a batch for each worker. Each batch is shared out evenly between the tasks."""

    noise_size = 0
    can_be_saved = False

    def __init__(self, tasks: Tasks, size: int) -> None:
        self._tasks = tasks
        self.tasks = tasks.names
        self.has_reset_steps = tasks.has_reset_steps
        self._rows = np.arange(size, dtype=np.int32) * len(self.tasks) // size
        self._opened: dict[int, _Opened] = {}
        self._names = infos.Names()
        observation = {
            name: tf.TensorSpec((size, *leaf.shape), leaf.dtype)
            for name, leaf in tasks.observations.leaves.items()
        }
        flag = tf.TensorSpec([size], tf.bool)
        self._specs = Step(observation, tf.TensorSpec([size]), flag, flag, observation, flag)

    def start(self, worker: int, size: int, seed: tf.Tensor) -> Handle:
        batch = self._open(worker).batch
        seeds = np.random.default_rng(seed.numpy()).integers(2**30, size=size).tolist()
        seed_global_generators(seeds)  # The seed follows the step, so a resume draws anew.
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

    def call(self, worker: int, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        opened = self._open(worker)
        with opened.lock:
            return opened.batch.call(Call(method, args, kwargs))

    def ask(self, worker: int, wanted: np.ndarray) -> list[Any]:
        """Returns what `Batch.ask` does, for a worker's environments."""
        opened = self._opened[worker]
        with opened.lock:
            return opened.batch.ask(wanted)

    def take_info(self, worker: int) -> infos.Totals:
        opened = self._opened[worker]
        totals = opened.totals
        opened.totals = {}
        return totals

    def close(self, worker: int) -> None:
        if opened := self._opened.pop(worker, None):
            opened.batch.close()

    def _open(self, worker: int) -> _Opened:
        if worker not in self._opened:
            self._opened[worker] = _Opened(self._tasks.open(self._rows))
        return self._opened[worker]

    def _step(self, worker: np.ndarray, actions: np.ndarray) -> list[Any]:
        opened = self._opened[int(worker)]
        with opened.lock:
            stepped = opened.batch.step(actions)
        following, reward, terminated, truncated, reached, valid, numbers = stepped
        for row, found in numbers.items():
            self._names.add(opened.totals, found, self._rows[row], len(self.tasks))
        flags = terminated, truncated > terminated
        return [*following.values(), reward, *flags, *reached.values(), valid]
