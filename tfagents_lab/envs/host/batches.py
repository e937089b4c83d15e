"""Batches of environments behind one interface, whatever steps them and however they reset."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.spaces import Actions, Arrays, Observations
from tfagents_lab.errors import InputError


class Stepped(NamedTuple):
    observation: Arrays  # To act on next.
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    next_observation: Arrays  # What the action led to, so an episode's final one where it ends.
    valid: np.ndarray  # False where the step only reset the environment.


class Batch(abc.ABC):
    """Takes a policy's actions, and returns arrays that it will not touch again."""

    @abc.abstractmethod
    def reset(self, seeds: Sequence[int]) -> Arrays: ...

    @abc.abstractmethod
    def step(self, actions: np.ndarray) -> Stepped: ...

    @abc.abstractmethod
    def close(self) -> None: ...


class Inline(Batch):
    """Steps single environments in turn. Gymnasium's own loop also gathers infos, at a cost."""

    def __init__(self, recipe: Recipe, count: int, render_mode: str | None = None) -> None:
        self.envs = [recipe.make(render_mode) for _ in range(count)]
        self._observations = Observations(self.envs[0].observation_space)
        self._actions, self._valid = Actions(self.envs[0].action_space), np.ones(count, bool)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for env, seed in zip(self.envs, seeds, strict=True):
            env.action_space.seed(seed)
            env.observation_space.seed(seed)
        results = [env.reset(seed=seed) for env, seed in zip(self.envs, seeds, strict=True)]
        if not (isinstance(results[0], tuple) and isinstance(results[0][-1], dict)):
            raise InputError("An environment's reset must return (observation, info).")
        return self._observations.stack([observation for observation, _ in results])

    def step(self, actions: np.ndarray) -> Stepped:
        legal = self._actions.to_env(actions)
        sent = legal.tolist() if legal.ndim == 1 and self._actions.sizes else legal
        results = [env.step(action) for env, action in zip(self.envs, sent, strict=True)]
        if len(results[0]) != 5:
            raise InputError(
                "An environment's step must return (observation, reward, terminated, truncated, "
                "info), as in Gymnasium."
            )
        observations, rewards, *flags, _ = zip(*results, strict=True)
        terminated, truncated = (np.fromiter(map(bool, each), bool) for each in flags)
        following = reached = self._observations.stack(observations)
        if ended := [row for row, result in enumerate(results) if result[2] or result[3]]:
            firsts = [self.envs[row].reset()[0] for row in ended]
            following = self._observations.with_rows(reached, ended, firsts)
        reward = np.array(rewards, np.float32).reshape(len(results))
        return Stepped(following, reward, terminated, truncated, reached, self._valid)

    def close(self) -> None:
        for env in self.envs:
            env.close()


class Native(Batch):
    """An environment's own vector version, in any of Gymnasium's three autoreset modes."""

    def __init__(self, recipe: Recipe, count: int) -> None:
        self._env = env = recipe.make_native(count)
        self._observations = Observations(env.single_observation_space)
        self._actions = Actions(env.single_action_space)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._valid = np.ones(len(seeds), bool)
        self._env.action_space.seed(seeds[0])
        return self._observations.copy(self._env.reset(seed=seeds[0])[0])

    def step(self, actions: np.ndarray) -> Stepped:
        observation, reward, *flags, info = self._env.step(self._actions.to_env(actions))
        reward, (terminated, truncated) = np.array(reward, np.float32), np.array(flags, bool)
        following = reached = self._observations.copy(observation)
        ended, valid = terminated | truncated, self._valid
        if self._mode is AutoresetMode.NEXT_STEP:
            self._valid = ~ended
        elif rows := np.flatnonzero(ended).tolist():
            if self._mode is AutoresetMode.SAME_STEP:
                finals = [info["final_obs"][row] for row in rows]
                reached = self._observations.with_rows(following, rows, finals)
            else:
                following = self._observations.copy(
                    self._env.reset(options={"reset_mask": ended})[0]
                )
        return Stepped(following, reward, terminated, truncated, reached, valid)

    def close(self) -> None:
        self._env.close()


class Joined(Batch):
    """The rows of several batches, one after another."""

    def __init__(self, parts: Sequence[Batch], counts: Sequence[int]) -> None:
        ends = np.cumsum(counts).tolist()
        self._parts = list(zip(parts, map(slice, [0, *ends[:-1]], ends), strict=True))

    def reset(self, seeds: Sequence[int]) -> Arrays:
        return _join([part.reset(seeds[rows]) for part, rows in self._parts])

    def step(self, actions: np.ndarray) -> Stepped:
        results = [part.step(actions[rows]) for part, rows in self._parts]
        return Stepped._make(
            (_join if isinstance(field[0], dict) else np.concatenate)(field)
            for field in zip(*results, strict=True)
        )

    def close(self) -> None:
        for part, _ in self._parts:
            part.close()


def _join(batches: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
