"""Gymnasium environments as a world: the network that their spaces call for, and their scores."""

import contextlib
import json
import logging
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab import files
from tfagents_lab.config.gym import FROM_PYTHON, parse_keywords
from tfagents_lab.config.world import WorldSettings
from tfagents_lab.envs import classic
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import episodes, recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.distributions import Categorical, Gaussian
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.trainers.policy import Player, Policy
from tfagents_lab.trainers.rollouts import LENGTH, RETURN
from tfagents_lab.trainers.world import World

_log = logging.getLogger(__name__)

_EPISODES_AT_ONCE = 20
_VALIDATION_STREAM, _EVALUATION_STREAM = range(2)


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
            lstm=getattr(settings, "lstm", 0),
            critic=critic,
            log_std=None if actions.sizes else settings.initial_log_std,
            normalize=settings.normalize_observations,
            encoder=self._encoder(encoder),
            name="network",
        )
        self.policy = Policy(network, distribution)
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
            "actions": str(self.tasks.actions.sizes or self.tasks.actions.dimensions),
            "--activation": self._settings.activation,
        }

    def validate(self, episodes: int, tags: Sequence[str]) -> Validation:
        means = np.array(self._play(episodes, _VALIDATION_STREAM)).mean(axis=2)
        tasks = tuple(f"{name}-val" for name in self.tasks.names)
        scalars = Scalars(tasks, (RETURN, LENGTH), means, np.ones(len(tasks)))
        return Validation(float(means[:, 0].mean()), [scalars])

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        if videos:
            self._film(videos)
        played = np.array(self._play(episodes, _EVALUATION_STREAM))

        def figures(returns: np.ndarray, lengths: np.ndarray) -> dict[str, float]:
            found = {"return": returns.mean(), "deviation": returns.std(), "length": lengths.mean()}
            return {name: float(value) for name, value in found.items()}

        tasks = {name: figures(*each) for name, each in zip(self.tasks.names, played, strict=True)}
        return Evaluation(figures(played[:, 0], played[:, 1]), tasks)

    def show(self, count: int) -> None:
        for recipe in self.tasks.recipes:
            seed, player = self._contestant(_EVALUATION_STREAM)
            played = episodes.show(recipe, seed, player, count, self._settings.evaluation_cap)
            _log.info("%s: returns %s", recipe.task, ", ".join(f"{r:g}" for r in played.returns))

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
            return self.tasks.observations.stack([observation])
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"Expected one observation of {space}: {error}") from error

    def action_of(self, actions: np.ndarray) -> Any:
        action = self.tasks.actions.to_env(actions)[0]
        return action if action.shape or self.tasks.actions.dimensions else int(action)

    def _play(self, count: int, stream: int) -> list[episodes.Episodes]:
        """Always in Gymnasium's environments, made anew so that the same episodes come again."""
        waves = -(-count // _EPISODES_AT_ONCE)
        size, played = -(-count // waves), []
        for task in range(len(self.tasks.names)):
            seed, player = self._contestant(stream)
            with contextlib.closing(self.tasks.open(np.full(size, task))) as batch:
                seeds = list(range(seed, seed + size))
                played.append(
                    episodes.play(batch, seeds, player, count, self._settings.evaluation_cap)
                )
        return played

    def _film(self, folder: Path) -> None:
        for recipe in self.tasks.recipes:
            path = folder / f"{files.safe_name(recipe.task)}.gif"
            seed, player = self._contestant(_EVALUATION_STREAM)
            episodes.film(recipe, seed, player, self._settings.evaluation_cap, path)
            _log.info("Saved %s", path)

    def _contestant(self, stream: int) -> tuple[int, Player]:
        """The first episode's seed, and a player."""
        key = (self._settings.seed, stream)
        seed = int(np.random.default_rng((*key, 1)).integers(2**30))
        return seed, Player(self.policy, self._settings.temperature, key)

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
        encoder = user_function("encoder", name, make)(self.tasks.observations.space)
        if not isinstance(encoder, keras.Layer):
            raise InputError(f"--encoder={name} returned {encoder!r}, not a Keras layer or model.")
        return encoder


def user_function(flag: str, name: str, given: Any) -> Callable[..., Any]:
    """The function that a flag names, or the one that was `given` to the Python API."""
    if name == FROM_PYTHON:
        if given is None:
            raise InputError(
                f"This run's {flag} is a function that was passed to tfagents_lab.api.train. Use "
                f"the Python API, and pass it again as {flag}=."
            )
        return given
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--{flag}={name} cannot be imported: {error}") from error
    if not callable(function):
        raise InputError(f"--{flag}={name} is not a function.")
    return function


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
