"""Gymnasium environments as a world: the network that their spaces call for, and ways to step."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.gym import FROM_PYTHON, parse_keywords, user_function
from tfagents_lab.config.world import WorldSettings
from tfagents_lab.envs import classic
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.distributions import Categorical, Gaussian
from tfagents_lab.runtime.contract import Evaluation, Validation
from tfagents_lab.trainers.policy import Policy
from tfagents_lab.trainers.referee import Referee
from tfagents_lab.trainers.rollouts import RETURN
from tfagents_lab.trainers.world import World


class GymWorld(World):
    """`env` and `encoder` are the functions that were passed to `api.train`, if any."""

    outcome = RETURN

    def __init__(
        self,
        settings: WorldSettings,
        critic: bool,
        env: Callable[..., gymnasium.Env] | None = None,
        encoder: Callable[[gymnasium.Space], keras.Layer] | None = None,
    ) -> None:
        self._settings = settings
        self.tasks = Tasks(_recipes(settings, env), settings.vectorization)
        self.batch = max(settings.envs_per_worker, len(self.tasks.names))
        tensor = settings.vectorization == "tensor"
        self._env = self._tensor_env() if tensor else HostEnv(self.tasks, self.batch)

        observations, actions = self.tasks.observations, self.tasks.actions
        distribution = Categorical(actions.sizes) if actions.sizes else Gaussian(actions.dimensions)
        network = ActorCritic(
            observations.describe(),
            distribution.size,
            hidden=settings.hidden,
            activation=settings.activation,
            lstm=getattr(settings, "lstm_units", 0),
            critic=critic,
            log_std=None if actions.sizes else settings.initial_log_std,
            normalize=settings.normalize_observations,
            encoder=self._encoder(encoder),
            name="network",
        )
        self.policy = Policy(network, distribution)
        self._referee = Referee(settings, self.tasks, self.policy)
        self.example_inputs = {
            name: tf.zeros([1, *leaf.shape], leaf.dtype)
            for name, leaf in observations.leaves.items()
        } | ({"memory": self.policy.blank_memory(1)} if network.memory_size else {})
        network.build({name: tuple(each.shape) for name, each in self.example_inputs.items()})

    @property
    def env(self) -> BatchEnv:
        return self._env

    def identity(self) -> dict[str, str]:
        """Not the environment's id: a policy may well go on learning in a harder one."""
        return {
            "observations": json.dumps(self.tasks.observations.describe()),
            "actions": json.dumps(self.tasks.actions.describe()),
            "--activation": self._settings.activation,
        }

    def validate(self, episodes: int, tags: Sequence[str]) -> Validation:
        return self._referee.validate(episodes)

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        if videos:
            self._referee.film(videos)
        return self._referee.evaluate(episodes)

    def show(self, episodes: int) -> None:
        self._referee.show(episodes)

    def close(self, worker: int) -> None:
        self._referee.dismissed.set()
        super().close(worker)

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        return self.tasks.recipes[0].make(render_mode)

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        space = self.tasks.observations.space
        if self._settings.action_mask and not (
            isinstance(observation, dict) and MASK in observation
        ):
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

    def _tensor_env(self) -> BatchEnv:
        recipe, *others = self.tasks.recipes
        if others or recipe.keywords or recipe.action_mask or recipe.task not in classic.BY_ID:
            raise InputError(
                f"--vectorization=tensor takes one of {', '.join(classic.BY_ID)}, without "
                "--env_kwargs or --action_mask."
            )
        cap = gymnasium.spec(recipe.task).max_episode_steps
        assert cap is not None
        return classic.BY_ID[recipe.task](recipe.task, cap)

    def _encoder(self, make: Callable[[gymnasium.Space], keras.Layer] | None) -> keras.Layer | None:
        if not (name := self._settings.encoder):
            return None
        encoder = user_function("encoder", name, make)(self.tasks.observations.encoded_space)
        if not isinstance(encoder, keras.Layer):
            raise InputError(f"--encoder={name} returned {encoder!r}, not a Keras layer or model.")
        return encoder


def _recipes(settings: WorldSettings, factory: Any) -> list[recipes.Recipe]:
    if not settings.env_ids:
        raise InputError("Give --env, such as --env=CartPole-v1 or --env=navigation.")
    sources: dict[str, Any]
    if settings.env == FROM_PYTHON:
        sources = {"env": user_function("env", FROM_PYTHON, factory)}
    else:
        sources = {spec.id: spec for spec in map(recipes.find, settings.env_ids)}
    keywords = parse_keywords(settings.env_kwargs)
    return [recipes.Recipe(*pair, keywords, settings.action_mask) for pair in sources.items()]
