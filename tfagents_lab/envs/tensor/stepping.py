"""Tensor environments stepped from Python: in batches for scores, and singly for Gymnasium."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import tensorflow as tf
from gymnasium.wrappers import HumanRendering

from tfagents_lab.envs.host import infos
from tfagents_lab.envs.host.batches import Batch, Call, Stepped
from tfagents_lab.envs.spaces import LATEST, Arrays
from tfagents_lab.envs.tensor.batch import SpacedBatch
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.errors import InputError


class Stepper:
    """An environment's functions as graphs, which are traced once for each size of batch."""

    def __init__(self, env: TensorEnv, version: int = LATEST) -> None:
        self.batch = SpacedBatch(env, version=version)
        graph: Callable[..., Any] = functools.partial(tf.function, autograph=False)
        self.reset = graph(self._reset)
        self.take = graph(self._take)
        self.advance = graph(self._advance)

    def _reset(self, noise: tf.Tensor) -> tuple[Any, ...]:
        return self._seen(self.batch.reset(noise))

    def _take(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> tuple[Any, ...]:
        after, *outcome = self.batch.take(state, action, noise)
        return *self._seen(after), *outcome

    def _advance(self, state: Any, action: tf.Tensor, noise: tf.Tensor) -> tuple[Any, ...]:
        step = self.batch.advance(state, action, noise)
        return step.state, step._replace(state=self.batch.observe(step.state))

    def _seen(self, state: Any) -> tuple[Any, ...]:
        return state, self.batch.observe(state), self.batch.info(state)


class TensorRows(Batch):
    """Each row draws from its own seed, so an episode is the same in a batch of any size."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._generators = [np.random.default_rng(seed) for seed in seeds]
        self._state, observation, _ = self._stepper.reset(self._noise())
        return _arrays(observation)

    def step(self, actions: np.ndarray) -> Stepped:
        self._state, step = self._stepper.advance(self._state, actions, self._noise())
        following, reward, terminated, truncated, reached, valid, self._info = _arrays(step)
        ended = np.flatnonzero(terminated | truncated).tolist()
        numbers = {row: infos.numbers(infos.of_row(self._info, row)) for row in ended}
        return Stepped(following, reward, terminated, truncated, reached, valid, numbers)

    def latest_numbers(self) -> list[infos.Numbers]:
        rows = range(len(self._generators))
        return [infos.numbers(infos.of_row(self._info, row)) for row in rows]

    def call(self, call: Call) -> list[Any]:
        return self._stepper.batch.call(0, call.method)

    def close(self) -> None:
        pass

    def _noise(self) -> np.ndarray:
        size = self._stepper.batch.noise_size
        return np.array([each.random(size, np.float32) for each in self._generators])


class TensorGymEnv(gymnasium.Env):
    """One environment of a `TensorEnv`, whose noise comes from `np_random`."""

    def __init__(self, env: TensorEnv, render_mode: str | None = None) -> None:
        self.tensor_env = env
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        renders = type(env).render is not TensorEnv.render
        self.metadata = {"render_modes": ["rgb_array"] * renders, "render_fps": env.render_fps}
        if render_mode and render_mode not in self.metadata["render_modes"]:
            raise InputError(f"{type(env).__name__} does not render: give it a render method.")
        self.render_mode = render_mode
        self._stepper = Stepper(env)
        self._batch = self._stepper.batch
        self._state: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, *seen = self._stepper.reset(self._noise())
        return self._single(*seen)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        dtype = np.int32 if self._batch.actions.sizes else np.float32
        actions = np.array(action, dtype).reshape(1, *(self.action_space.shape or ()))
        self._state, observation, info, *outcome = self._stepper.take(
            self._state, actions, self._noise()
        )
        reward, terminated, truncated = (each.numpy().item() for each in outcome)
        observation, info = self._single(observation, info)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        own = tf.nest.map_structure(lambda leaf: leaf.numpy()[0], self._batch.own(self._state))
        return self.tensor_env.render(own)

    def _noise(self) -> np.ndarray:
        return self.np_random.random((1, self._batch.noise_size), np.float32)

    def _single(self, observation: Any, info: Any) -> tuple[Any, dict[str, Any]]:
        numbers = {name: value.numpy().item() for name, value in info.items()}
        return self._batch.observations.row(_arrays(observation), 0), numbers


def single(env: TensorEnv, render_mode: str | None) -> gymnasium.Env:
    """Returns the Gymnasium form of an environment. In a window, it shows its own pictures."""
    if render_mode == "human":
        return HumanRendering(TensorGymEnv(env, "rgb_array"))
    return TensorGymEnv(env, render_mode)


def _arrays(nest: Any) -> Any:
    return tf.nest.map_structure(lambda leaf: leaf.numpy(), nest)
