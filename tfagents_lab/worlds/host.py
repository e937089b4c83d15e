"""What the worlds that Python steps share: their tasks, their evaluator, and acting in them."""

import abc
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.acting.evaluator import Evaluator
from tfagents_lab.acting.policy import Policy
from tfagents_lab.acting.rollouts import RETURN
from tfagents_lab.config.trainers.acting import ActingSettings
from tfagents_lab.config.worlds.gym import FROM_PYTHON, parse_keywords, user_function
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.serving.model import Served, signature_of
from tfagents_lab.serving.policy import ServedPolicy
from tfagents_lab.worlds.world import World


class HostWorld(World):
    outcome = RETURN

    def __init__(self, settings: ActingSettings, tasks: Sequence[recipes.Recipe]) -> None:
        self.tasks = Tasks(tasks, settings.vectorization)
        self.batch = max(settings.envs_per_worker, len(self.tasks.names))
        self.stack = min(recipe.stack for recipe in self.tasks.recipes)
        self._env, self.policy = self._training_env(), self._make_policy()
        self._evaluator = Evaluator(settings, self.tasks, self.policy)
        self.example_inputs = self.policy.build(self.tasks.observations.describe())

    @abc.abstractmethod
    def _make_policy(self) -> Policy:
        """One that fits the spaces of `tasks`."""

    def _training_env(self) -> BatchEnv:
        return HostEnv(self.tasks, self.batch)

    @property
    def env(self) -> BatchEnv:
        return self._env

    def identity(self) -> dict[str, str]:
        """Not the environment's id: a policy may well go on learning in a harder one."""
        return {
            "observations": json.dumps(self.tasks.observations.describe()),
            "actions": json.dumps(self.tasks.actions.describe()),
        }

    def validate(self, episodes: int, tags: Sequence[str]) -> Validation:
        return self._evaluator.validate(episodes)

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        if videos:
            self._evaluator.film(videos)
        return self._evaluator.evaluate(episodes)

    def show(self, episodes: int) -> None:
        self._evaluator.show(episodes)

    def served(self) -> Served:
        facts = self.tasks.actions.describe() | {"shape": self.tasks.actions.space.shape}
        return ServedPolicy(self.policy.network, signature_of(self.example_inputs), facts)

    def close(self, worker: int) -> None:
        self._evaluator.cancelled.set()
        super().close(worker)

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        return self.tasks.recipes[0].make(render_mode)

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        space = self.tasks.observations.space
        masking = self.tasks.recipes[0].action_mask
        if masking and not (isinstance(observation, dict) and MASK in observation):
            if action_mask is None:
                raise InputError("This run was trained with --action_mask, so give action_mask.")
            observation = {"observation": observation, MASK: np.hstack(action_mask)}
        elif action_mask is not None:
            raise InputError("This run's policy takes no action_mask beside its observation.")
        try:
            inputs = self.tasks.observations.stack([observation])
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"Expected one observation of {space}: {error}") from error
        if fault := self.tasks.observations.fault(inputs):
            raise InputError(f"Cannot act on {fault[1]}.")
        return inputs

    def action_of(self, actions: np.ndarray) -> Any:
        action = self.tasks.actions.to_env(actions)[0]
        return action if action.shape or self.tasks.actions.dimensions else int(action)


def named_recipes(settings: ActingSettings, factory: Any, **how: Any) -> list[recipes.Recipe]:
    """Those of `--env`. `factory` is the function passed to `api.train`; `how` is for `Recipe`."""
    if not settings.env_ids:
        example = "MatrixGame-v0" if how.get("team") else "CartPole-v1 or --env=navigation"
        raise InputError(f"Give --env, such as --env={example}.")
    sources: dict[str, Any]
    if settings.env == FROM_PYTHON:
        sources = {"env": user_function("env", FROM_PYTHON, factory)}
    else:
        found = {name: recipes.find(name) for name in settings.env_ids}
        sources = {each.id if isinstance(each, EnvSpec) else n: each for n, each in found.items()}
    keywords = parse_keywords(settings.env_kwargs)
    return [recipes.Recipe(task, source, keywords, **how) for task, source in sources.items()]
