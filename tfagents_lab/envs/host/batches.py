"""Batches of environments behind one interface, whatever steps them and however they reset."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from tfagents_lab.envs.host import conformance, infos
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.spaces import Actions, Arrays
from tfagents_lab.errors import InputError


class Stepped(NamedTuple):
    observation: Arrays  # To act on next.
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    next_observation: Arrays  # What the action led to, so an episode's final one where it ends.
    valid: np.ndarray  # False where the step only reset the environment.
    numbers: Mapping[int, infos.Numbers]  # Those of the last `info`, by the rows that ended.


class Call(NamedTuple):
    """A call of a method of the environments."""

    method: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def on(self, env: Any, task: str) -> Any:
        """Calls the method of the outermost wrapper that has it, or else the environment's."""
        while not hasattr(env, self.method):
            if (env := getattr(env, "env", None)) is None:
                raise InputError(f"{task} has no method {self.method}.")
        if not callable(found := getattr(env, self.method)):
            raise InputError(f"{self.method} of {task} is no method. Call get_wrapper_attr for it.")
        return found(*self.args, **self.kwargs)


class Batch(abc.ABC):
    """Takes a policy's actions, and returns arrays that it will not touch again."""

    @abc.abstractmethod
    def reset(self, seeds: Sequence[int]) -> Arrays: ...

    @abc.abstractmethod
    def step(self, actions: np.ndarray) -> Stepped: ...

    @abc.abstractmethod
    def latest_numbers(self) -> list[infos.Numbers]:
        """Returns those of each row's `info` at the last step, for episodes that are cut off."""

    @abc.abstractmethod
    def call(self, call: Call) -> list[Any]:
        """Returns what each environment's method returned."""

    def ask(self, wanted: np.ndarray) -> list[Any]:
        """Returns the action of each wanted row's own expert, and None for the other rows."""
        raise NotImplementedError

    @abc.abstractmethod
    def close(self) -> None: ...


class Inline(Batch):
    """Steps single environments in turn. Gymnasium's own loop also gathers infos, at a cost."""

    def __init__(self, recipe: Recipe, count: int, render_mode: str | None = None) -> None:
        self.envs = [recipe.make(render_mode) for _ in range(count)]
        self._task = recipe.task
        self._observations = recipe.observations(self.envs[0].observation_space)
        self._actions = Actions(self.envs[0].action_space, recipe.version)
        self._valid = np.ones(count, bool)
        self._has_stepped = False

    def reset(self, seeds: Sequence[int]) -> Arrays:
        firsts = []
        for env, seed in zip(self.envs, seeds, strict=True):
            env.action_space.seed(seed)
            env.observation_space.seed(seed)
            firsts.append(conformance.reset(self._task, env, seed))
        conformance.check_parts(self._observations, firsts[0])
        return self._observations.stack(firsts)

    def step(self, actions: np.ndarray) -> Stepped:
        legal = self._actions.to_env(actions)
        sent = legal.tolist() if legal.ndim == 1 and self._actions.sizes else legal
        pairs = zip(self.envs, sent, strict=True)
        if self._has_stepped:
            results = [env.step(action) for env, action in pairs]
        else:
            results = [conformance.step(self._task, env, action) for env, action in pairs]
            conformance.check_parts(self._observations, results[0][0])
            self._has_stepped = True
        observations, rewards, *flags, self._infos = zip(*results, strict=True)
        terminated, truncated = (np.fromiter(map(bool, each), bool) for each in flags)
        reward = conformance.rewards(self._task, rewards)
        following = reached = self._observations.stack(observations)
        numbers = {}
        if ended := [row for row, result in enumerate(results) if result[2] or result[3]]:
            # Before the reset, which may clear the very same dictionary.
            numbers = {row: infos.numbers(self._infos[row]) for row in ended}
            firsts = [self.envs[row].reset()[0] for row in ended]
            following = self._observations.with_rows(reached, ended, firsts)
        return Stepped(following, reward, terminated, truncated, reached, self._valid, numbers)

    def latest_numbers(self) -> list[infos.Numbers]:
        return list(map(infos.numbers, self._infos))

    def call(self, call: Call) -> list[Any]:
        return [call.on(env, self._task) for env in self.envs]

    def ask(self, wanted: np.ndarray) -> list[Any]:
        advised: list[Any] = self.envs
        return [env.advice() if asks else None for env, asks in zip(advised, wanted, strict=True)]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class Native(Batch):
    """An environment's own vector version, in any of Gymnasium's three autoreset modes."""

    def __init__(self, recipe: Recipe, count: int) -> None:
        self._env = env = recipe.make_native(count)
        self._task = recipe.task
        self._observations = recipe.observations(env.single_observation_space)
        self._actions = Actions(env.single_action_space, recipe.version)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._valid = np.ones(len(seeds), bool)
        self._env.action_space.seed(seeds[0])
        return self._observations.copy(self._env.reset(seed=seeds[0])[0])

    def step(self, actions: np.ndarray) -> Stepped:
        observation, rewards, *flags, info = self._env.step(self._actions.to_env(actions))
        reward = conformance.rewards(self._task, rewards)
        terminated, truncated = np.array(flags, bool)
        following = reached = self._observations.copy(observation)
        self._info = info
        valid = self._valid
        ended = terminated | truncated
        rows = np.flatnonzero(ended).tolist()
        last = info.get("final_info") if self._mode is AutoresetMode.SAME_STEP else info
        numbers = {row: infos.numbers(infos.of_row(last, row)) for row in rows}
        if self._mode is AutoresetMode.NEXT_STEP:
            self._valid = ~ended
        elif rows and self._mode is AutoresetMode.SAME_STEP:
            finals = [info["final_obs"][row] for row in rows]
            reached = self._observations.with_rows(following, rows, finals)
        elif rows:
            following = self._observations.copy(self._env.reset(options={"reset_mask": ended})[0])
        return Stepped(following, reward, terminated, truncated, reached, valid, numbers)

    def latest_numbers(self) -> list[infos.Numbers]:
        return [infos.numbers(infos.of_row(self._info, row)) for row in range(len(self._valid))]

    def call(self, call: Call) -> list[Any]:
        """Calls a method of each environment, or once of a vector environment that holds none."""
        singles = getattr(self._env.unwrapped, "envs", [self._env])
        return [call.on(env, f"The vector version of {self._task}") for env in singles]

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
        *fields, numbers = zip(*results, strict=True)
        joined = [(_join if isinstance(each[0], dict) else np.concatenate)(each) for each in fields]
        moved = {
            rows.start + row: found
            for (_, rows), own in zip(self._parts, numbers, strict=True)
            for row, found in own.items()
        }
        return Stepped._make([*joined, moved])

    def latest_numbers(self) -> list[infos.Numbers]:
        return [found for part, _ in self._parts for found in part.latest_numbers()]

    def call(self, call: Call) -> list[Any]:
        return [result for part, _ in self._parts for result in part.call(call)]

    def ask(self, wanted: np.ndarray) -> list[Any]:
        return [action for part, rows in self._parts for action in part.ask(wanted[rows])]

    def close(self) -> None:
        for part, _ in self._parts:
            part.close()


def is_native(recipe: Recipe, vectorization: str) -> bool:
    return vectorization == "native" or (vectorization == "auto" and recipe.prefers_native)


def open_tasks(recipes: Sequence[Recipe], counts: Sequence[int], vectorization: str) -> Batch:
    """Returns a batch in this process, with so many environments of each recipe."""
    parts = [
        Native(recipe, count) if is_native(recipe, vectorization) else Inline(recipe, count)
        for recipe, count in zip(recipes, counts, strict=True)
    ]
    return Joined(parts, counts) if len(parts) > 1 else parts[0]


def _join(batches: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
