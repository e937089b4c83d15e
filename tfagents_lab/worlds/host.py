"""What the worlds share whose tasks are Gymnasium environments: their spaces and their scores."""

import dataclasses
import functools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.acting.evaluator import Evaluator
from tfagents_lab.acting.policy import Policy, PolicyFactory
from tfagents_lab.config import values
from tfagents_lab.config.imports import FROM_PYTHON, user_function
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.gym import EnvSettings, parse_keywords
from tfagents_lab.envs import summary
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.worlds.world import World

_log = logging.getLogger(__name__)

_MOST_LINES = 12


class HostWorld(World):
    """A subclass says how its tasks are made, in `make_recipes`.

    `vocabulary` is that of a stored run, or of the run whose weights this one starts from.
    """

    def __init__(
        self,
        settings: Any,
        run: RunSettings,
        with_expert: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(settings, run, with_expert)
        self.tasks = self._tasks_of(self.make_recipes(), vocabulary)
        self.observations = self.tasks.observations
        self.actions = self.tasks.actions
        self.batch = max(self.batch, len(self.tasks.names))
        self.stack = min(recipe.stack for recipe in self.tasks.recipes)
        self._scored = self.tasks
        if others := self.make_validation_recipes():
            self._scored = self._tasks_of(others, self.observations.vocabulary)
            self.require_alike(self._scored)
        self.evaluator = Evaluator(self._scored, settings, run)
        self._observation_lines: list[str] = []

    def make_recipes(self) -> Sequence[Recipe]:
        raise NotImplementedError

    def make_validation_recipes(self) -> Sequence[Recipe]:
        """Returns the tasks of validation and evaluation, unless they are those of training."""
        return ()

    def require_alike(self, scored: Tasks) -> None:
        """Refuses tasks of validation whose spaces are not those of training."""
        self.tasks.require_alike(f"validation's {scored.names[0]}", scored.survey)

    def make_training_env(self) -> BatchEnv:
        return HostEnv(self.tasks, self.batch)

    @functools.cached_property
    def env(self) -> BatchEnv:
        """The training environments. Making them says what the run has read."""
        env = self.make_training_env()
        self.announce()
        return env

    def announce(self, *labels: str) -> None:
        for label, lines in self.summary().items():
            if labels and label not in labels:
                continue
            if len(lines) > _MOST_LINES:
                lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
            for number, line in enumerate(lines):
                _log.info("%-12s %s", "" if number else f"{label}:", line)

    @property
    def steps_as_tensors(self) -> bool:
        """Whether a rollout is all TensorFlow ops, as known before any environment is made."""
        return self.tasks.stepping == "tensor"

    def summary(self) -> dict[str, list[str]]:
        """Returns lines that say what the run has read, by their labels."""
        stepping = f"{self.batch} for each worker, --vectorization={self.tasks.stepping}"
        others = () if self._scored is self.tasks else self._scored.recipes
        return {
            "Environment": [f"{', '.join(self.tasks.names)}; {stepping}"],
            "Validation": [f"{each.task} {dict(each.keywords) or ''}".strip() for each in others],
            "Observation": list(self._observation_lines),
            "Actions": [summary.of_actions(self.actions)],
        }

    def make_policy(
        self, asked: Sequence[str], factory: PolicyFactory | None, temperature: float
    ) -> Policy:
        policy = super().make_policy(asked, factory, temperature)
        standardized = set(getattr(policy.network, "normalizers", ()))
        scaled = not getattr(policy.network, "has_user_layers", False)
        self._observation_lines = summary.of_observations(self.observations, standardized, scaled)
        return policy

    def cancel_scoring(self) -> None:
        self.evaluator.cancelled.set()

    def validate(self, policy: Policy, episodes: int) -> Validation:
        return self.evaluator.validate(policy, episodes)

    def evaluate(self, policy: Policy, episodes: int) -> Evaluation:
        return self.evaluator.evaluate(policy, episodes)

    def film(self, policy: Policy, episodes: int, folder: Path) -> None:
        self.evaluator.film(policy, folder)

    def show(self, policy: Policy, episodes: int) -> None:
        self.evaluator.show(policy, episodes)

    def identity(self) -> dict[str, str]:
        """Leaves out the environment's id: a policy may well go on learning in a harder one."""
        return {
            "observations": json.dumps(self.observations.describe()),
            "actions": json.dumps(self.actions.describe()),
        }

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        return self.tasks.recipes[0].make(render_mode)

    def _tasks_of(self, recipes: Sequence[Recipe], vocabulary: Vocabulary | None) -> Tasks:
        recipes = [dataclasses.replace(recipe, vocabulary=vocabulary) for recipe in recipes]
        length = getattr(self.settings, "text_length", None)
        return Tasks(recipes, self.settings.vectorization, length)


class NamedWorld(HostWorld):
    """A world whose tasks are what `--env` and `--validation_env` name.

    `env` and `validation_env` are what was passed to the Python API, if anything.
    """

    example: ClassVar[str]  # Of `--env`, for a user who gave none.

    def __init__(
        self,
        settings: EnvSettings,
        run: RunSettings,
        with_expert: bool = False,
        env: Any = None,
        validation_env: Any = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self._given_env = env
        self._given_validation_env = validation_env
        super().__init__(settings, run, with_expert, vocabulary)
        self.goal = settings.stop_at_return

    def environments(self) -> Mapping[str, Any]:
        """Returns, by the name of each task, a function that makes its environment, or its spec."""
        if not (sources := _sources("env", self.settings.env, self._given_env)):
            raise InputError(f"Give --env, such as --env={self.example}.")
        return sources

    def recipe_options(self) -> dict[str, Any]:
        """Returns the fields of a `Recipe` that all tasks share."""
        return {"version": self.settings.preprocessing_version}

    def make_recipes(self) -> list[Recipe]:
        return self._recipes(self.environments(), parse_keywords(self.settings.env_kwargs))

    def make_validation_recipes(self) -> list[Recipe]:
        names = self.settings.validation_env
        keywords = parse_keywords(self.settings.validation_env_kwargs)
        if sources := _sources("validation_env", names, self._given_validation_env):
            return self._recipes(sources, keywords)
        if not keywords:
            return []
        return [
            dataclasses.replace(recipe, keywords={**recipe.keywords, **keywords})
            for recipe in self.tasks.recipes
        ]

    def validation_rules(self) -> list[str]:
        """With environments of its own, validation does not rest on those of training."""
        settings = self.settings
        rules = super().validation_rules()
        if settings.validation_env:
            rules = [rule for rule in rules if not rule.startswith(("--env=", "--env_kwargs="))]
        own = {
            name: getattr(settings, name) for name in ("validation_env", "validation_env_kwargs")
        }
        return [*rules, *(f"--{name}={text}" for name, text in own.items() if text)]

    def _recipes(self, sources: Mapping[str, Any], keywords: Mapping[str, Any]) -> list[Recipe]:
        options = self.recipe_options()
        return [Recipe(task, source, keywords, **options) for task, source in sources.items()]


def _sources(flag: str, names: str, given: Any) -> dict[str, Any]:
    """Returns the spec or the function of each task that the flag names."""
    if isinstance(given, TensorEnv):  # It holds no state, so all may share it.
        return {flag: lambda: given}
    if names == FROM_PYTHON:
        return {flag: user_function(flag, FROM_PYTHON, given)}
    found = {name: recipes.find(name, flag) for name in values.split_list(names)}
    return {each.id if isinstance(each, EnvSpec) else name: each for name, each in found.items()}
