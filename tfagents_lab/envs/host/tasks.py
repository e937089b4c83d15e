"""The Gymnasium environments of a run: one for each task, all with the same spaces."""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np

from tfagents_lab.envs.host.batches import Batch, Inline, Joined, Native, Stepped
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.remote import Remote
from tfagents_lab.envs.spaces import MASK, Actions, Arrays, Observations
from tfagents_lab.errors import InputError, RunError


class Tasks:
    def __init__(self, recipes: Sequence[Recipe], vectorization: str) -> None:
        self.recipes, self._vectorization = recipes, vectorization
        self.names = tuple(recipe.task for recipe in recipes)
        found = []
        for recipe in recipes:
            with contextlib.closing(recipe.make()) as env:
                found.append((Observations(env.observation_space), Actions(env.action_space)))
            if callable(recipe.source):
                with contextlib.closing(recipe.make()) as other:
                    if other.unwrapped is env.unwrapped:
                        raise InputError("The factory must make a new environment at each call.")
        self.observations, self.actions = found[0]
        for name, (observations, actions) in zip(self.names, found, strict=True):
            if (observations.describe(), actions.space) != (
                self.observations.describe(),
                self.actions.space,
            ):
                raise InputError(
                    f"One network needs equal spaces, but {name} has {observations.space} and "
                    f"{actions.space}, and {self.names[0]} has {self.observations.space} and "
                    f"{self.actions.space}."
                )
        mask = self.observations.leaves[MASK] if self.observations.masked else None
        if mask and mask.shape != (sum(self.actions.sizes),):
            raise InputError(
                f"The observation's {MASK} has shape {mask.shape}, which does not give one flag to "
                f"each choice in {self.actions.space}."
            )

    @property
    def has_reset_steps(self) -> bool:
        """Whether any task is a native vector environment, which may spend a step on a reset."""
        return any(_is_native(recipe, self._vectorization) for recipe in self.recipes)

    def open(self, rows: np.ndarray) -> Batch:
        """A batch whose row `i` is an environment of task `rows[i]`, which must be sorted."""
        tasks, counts = np.unique(rows, return_counts=True)
        recipes = [self.recipes[task] for task in tasks]
        make = functools.partial(_open, recipes, counts.tolist(), self._vectorization)
        batch = Remote(make) if self._vectorization == "subprocess" else make()
        return _Checked(batch, self.observations, [self.names[task] for task in rows])


def _is_native(recipe: Recipe, vectorization: str) -> bool:
    return vectorization == "native" or (vectorization == "auto" and recipe.prefers_native)


def _open(recipes: Sequence[Recipe], counts: Sequence[int], vectorization: str) -> Batch:
    parts = [
        Native(recipe, count) if _is_native(recipe, vectorization) else Inline(recipe, count)
        for recipe, count in zip(recipes, counts, strict=True)
    ]
    return Joined(parts, counts) if len(parts) > 1 else parts[0]


class _Checked(Batch):
    """Stops what would poison a network, or be misread by it."""

    def __init__(self, batch: Batch, observations: Observations, tasks: Sequence[str]) -> None:
        self._batch, self._observations, self._tasks = batch, observations, tasks

    def reset(self, seeds: Sequence[int]) -> Arrays:
        observation = self._batch.reset(seeds)
        self._check(observation)
        return observation

    def step(self, actions: np.ndarray) -> Stepped:
        stepped = self._batch.step(actions)
        self._check(stepped.observation)
        if stepped.next_observation is not stepped.observation:
            self._check(stepped.next_observation)
        self._require(np.isfinite(stepped.reward), "a NaN or infinite reward")
        if self._observations.masked:
            free = stepped.observation[MASK].any(axis=1) | stepped.terminated | stepped.truncated
            self._require(free, "a mask that allows no action, though its episode goes on")
        return stepped

    def close(self) -> None:
        self._batch.close()

    def _check(self, arrays: Arrays) -> None:
        if fault := self._observations.fault(arrays):
            raise RunError(f"{self._tasks[fault[0]]} gave {fault[1]}.")

    def _require(self, good: np.ndarray, fault: str) -> None:
        if np.count_nonzero(good) < len(good):
            raise RunError(f"{self._tasks[int(good.argmin())]} gave {fault}.")
