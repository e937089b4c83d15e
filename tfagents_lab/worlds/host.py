"""What the worlds share whose tasks are Gymnasium environments: their spaces and their scores."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.acting.evaluator import Evaluator
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.imports import FROM_PYTHON, user_function
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.gym import EnvSettings
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.worlds.world import World


class HostWorld(World):
    """A subclass says how its tasks are made, in `make_recipes`."""

    def __init__(self, settings: Any, run: RunSettings, with_expert: bool = False) -> None:
        super().__init__(settings, run, with_expert)
        self.tasks = Tasks(self.make_recipes(), settings.vectorization)
        self.observations = self.tasks.observations
        self.actions = self.tasks.actions
        self.batch = max(self.batch, len(self.tasks.names))
        self.stack = min(recipe.stack for recipe in self.tasks.recipes)
        self.evaluator = Evaluator(self.tasks, settings, run)

    def make_recipes(self) -> Sequence[recipes.Recipe]:
        raise NotImplementedError

    def make_training_env(self) -> BatchEnv:
        return HostEnv(self.tasks, self.batch)

    def close(self, worker: int) -> None:
        self.evaluator.cancelled.set()
        super().close(worker)

    def validate(self, policy: Policy, episodes: int) -> Validation:
        return self.evaluator.validate(policy, episodes)

    def evaluate(self, policy: Policy, episodes: int, videos: Path | None) -> Evaluation:
        if videos:
            self.evaluator.film(policy, videos)
        return self.evaluator.evaluate(policy, episodes)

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


def named_sources(settings: EnvSettings, factory: Any, example: str) -> dict[str, Any]:
    """Returns the spec or the function of each task in `--env`. `factory` is the Python API's."""
    if not settings.env_ids:
        raise InputError(f"Give --env, such as --env={example}.")
    if settings.env == FROM_PYTHON:
        return {"env": user_function("env", FROM_PYTHON, factory)}
    found = {name: recipes.find(name) for name in settings.env_ids}
    return {each.id if isinstance(each, EnvSpec) else name: each for name, each in found.items()}
