"""The Gymnasium environments of a run: one for each task, all with the same spaces."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.envs.host import conformance, masks, statistics, texts
from tfagents_lab.envs.host.batches import Batch, Call, Stepped, is_native, open_tasks
from tfagents_lab.envs.host.infos import Numbers
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.remote import Remote
from tfagents_lab.envs.spaces import MASK, Actions, Arrays, Observations
from tfagents_lab.envs.tensor import check
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.envs.tensor.stepping import Stepper, TensorRows
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError, RunError

_log = logging.getLogger(__name__)


class Survey(NamedTuple):
    """What one environment of a task has shown."""

    observations: Observations
    actions: Actions
    normalized: set[str]  # What its wrappers would have normalised. See `statistics.turn_off`.
    tensor_env: TensorEnv | None
    has_own_mask: bool  # Whether its observation holds a mask, even without `--action_mask`.

    @property
    def facts(self) -> tuple[Any, ...]:
        """Returns all that one network rests on."""
        return self.observations.describe(), self.actions.space, self.normalized

    def __str__(self) -> str:
        wrappers = "".join(f", with Normalize{what.title()}" for what in sorted(self.normalized))
        return f"{self.observations.space} and {self.actions.space}{wrappers}"


class Tasks:
    """Tries each recipe once, and then opens batches of their environments.

    If they show text, the recipes' vocabulary grows by their words, and pads to `text_length`.
    """

    def __init__(
        self, recipes: Sequence[Recipe], vectorization: str, text_length: int | None = None
    ) -> None:
        surveys = list(map(_survey, recipes))
        if surveys[0].observations.texts:
            shown = (text for recipe in recipes for text in texts.sample(recipe))
            vocabulary = (recipes[0].vocabulary or Vocabulary()).extended(shown, text_length)
            vocabulary = dataclasses.replace(vocabulary, final=True)
            recipes = [dataclasses.replace(recipe, vocabulary=vocabulary) for recipe in recipes]
            surveys = [
                survey._replace(observations=recipe.observations(survey.observations.space))
                for recipe, survey in zip(recipes, surveys, strict=True)
            ]
        self.recipes = [
            dataclasses.replace(recipe, is_tensor=survey.tensor_env is not None)
            for recipe, survey in zip(recipes, surveys, strict=True)
        ]
        self.names = tuple(recipe.task for recipe in recipes)
        self.survey = surveys[0]
        self.observations = self.survey.observations
        self.actions = self.survey.actions
        self._vectorization = vectorization
        self._has_remarked = False
        for name, survey in zip(self.names, surveys, strict=True):
            self.require_alike(name, survey)
        self._check_mask()
        plain = len(recipes) == 1 and recipes[0].stack == 1 and not recipes[0].action_mask
        # The only task, if it is one that a graph can step.
        self.tensor_env = self.survey.tensor_env if plain else None
        self._stepper = None
        if self.tensor_env and vectorization in ("auto", "tensor"):
            self._stepper = Stepper(self.tensor_env, recipes[0].version)

    @property
    def has_reset_steps(self) -> bool:
        """Whether any task is a native vector environment, which may spend a step on a reset."""
        return any(is_native(recipe, self._vectorization) for recipe in self.recipes)

    @property
    def stepping(self) -> str:
        """The `--vectorization` that `auto` comes to."""
        if self._vectorization != "auto":
            return self._vectorization
        return "tensor" if self._stepper else "native" if self.has_reset_steps else "inline"

    def require_alike(self, name: str, other: Survey) -> None:
        if other.facts != self.survey.facts:
            raise InputError(
                f"One network needs equal spaces, but {name} has {other}, and {self.names[0]} has "
                f"{self.survey}."
            )

    def open(self, rows: np.ndarray) -> Batch:
        """Returns a batch whose row `i` is an environment of task `rows[i]`, which are sorted."""
        tasks, counts = np.unique(rows, return_counts=True)
        recipes = [self.recipes[task] for task in tasks]
        make = functools.partial(open_tasks, recipes, counts.tolist(), self._vectorization)
        if self._stepper:
            batch: Batch = TensorRows(self._stepper)
        else:
            batch = Remote(make) if self._vectorization == "subprocess" else make()
        names = [self.names[task] for task in rows]
        return _Checked(batch, self.observations, names, self._check_ranges)

    def _check_ranges(self, task: str, arrays: Arrays) -> None:
        remark = conformance.check_ranges(task, self.observations, arrays)
        if remark and not self._has_remarked:
            self._has_remarked = True
            _log.warning("%s It is used as it is.", remark)

    def _check_mask(self) -> None:
        mask = self.observations.leaves[MASK] if self.observations.masked else None
        if mask and mask.shape != (sum(self.actions.sizes),):
            raise InputError(
                f"The observation's {MASK} has shape {mask.shape}, which does not give one flag to "
                f"each choice in {self.actions.space}."
            )


def _survey(recipe: Recipe) -> Survey:
    bare = recipe.make_bare()
    tensor_env = bare if isinstance(bare, TensorEnv) and not recipe.team else None
    if tensor_env:
        check.at_start(recipe.task, tensor_env)
    with contextlib.closing(recipe.wrapped(bare)) as env:
        if callable(recipe.source):
            with contextlib.closing(recipe.make()) as other:
                if other.unwrapped is env.unwrapped:
                    raise InputError("The factory must make a new environment at each call.")
        if not recipe.keep_wrapper_statistics:
            statistics.refuse_others(recipe.task, env, recipe.make)
        return Survey(
            Observations(env.observation_space, recipe.version),
            Actions(env.action_space, recipe.version),
            statistics.turned_off(env),
            tensor_env,
            has_own_mask=masks.has_mask(getattr(bare, "observation_space", None)),
        )


class _Checked(Batch):
    """Stops what would poison a network, or be misread by it.

    The first reset and the first step are also held against the bounds of their space.
    """

    def __init__(
        self,
        batch: Batch,
        observations: Observations,
        tasks: Sequence[str],
        check_ranges: Callable[[str, Arrays], None],
    ) -> None:
        self._batch = batch
        self._observations = observations
        self._tasks = tasks
        self._check_ranges = check_ranges
        self._has_stepped = False

    def reset(self, seeds: Sequence[int]) -> Arrays:
        observation = self._batch.reset(seeds)
        if not self._has_stepped:
            self._check_first(observation)
        self._check(observation)
        return observation

    def step(self, actions: np.ndarray) -> Stepped:
        stepped = self._batch.step(actions)
        if not self._has_stepped:
            self._has_stepped = True
            self._check_first(stepped.next_observation)
        self._check(stepped.observation)
        if stepped.next_observation is not stepped.observation:
            self._check(stepped.next_observation)
        self._require(np.isfinite(stepped.reward), "a NaN or infinite reward")
        if self._observations.masked:
            free = stepped.observation[MASK].any(axis=1) | stepped.terminated | stepped.truncated
            self._require(free, "a mask that allows no action, though its episode goes on")
        return stepped

    def latest_numbers(self) -> list[Numbers]:
        return self._batch.latest_numbers()

    def call(self, call: Call) -> list[Any]:
        return self._batch.call(call)

    def ask(self, wanted: np.ndarray) -> list[Any]:
        return self._batch.ask(wanted)

    def close(self) -> None:
        self._batch.close()

    def _check_first(self, arrays: Arrays) -> None:
        for task in dict.fromkeys(self._tasks):
            rows = np.array(self._tasks) == task
            self._check_ranges(task, {name: array[rows] for name, array in arrays.items()})

    def _check(self, arrays: Arrays) -> None:
        if fault := self._observations.fault(arrays):
            raise RunError(f"{self._tasks[fault[0]]} gave {fault[1]}.")

    def _require(self, good: np.ndarray, fault: str) -> None:
        if np.count_nonzero(good) < len(good):
            raise RunError(f"{self._tasks[int(good.argmin())]} gave {fault}.")
