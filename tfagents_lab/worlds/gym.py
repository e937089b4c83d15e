"""Gymnasium environments as a world: the network that their spaces call for, and ways to step."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import gymnasium
import keras
import numpy as np

from tfagents_lab.acting.experts import Expert, FunctionExpert
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.gym import GymSettings, parse_keywords
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.envs import classic
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.errors import InputError
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.worlds.host import HostWorld, named_sources


class GymWorld(HostWorld):
    """The world of `--env`'s Gymnasium environments, and the base of most worlds of users' own.

    Those override `environments`, and perhaps `expert`. `env` and `encoder` are the functions that
    were passed to `api.train`, if any.
    """

    settings_class: ClassVar[type[WorldSettings]] = GymSettings

    def __init__(
        self,
        settings: GymSettings,
        run: RunSettings,
        with_expert: bool = False,
        env: Callable[..., gymnasium.Env] | None = None,
        encoder: Callable[[gymnasium.Space], keras.Layer] | None = None,
    ) -> None:
        self._given_env = env
        self._given_encoder = encoder
        super().__init__(settings, run, with_expert)
        self.goal = settings.stop_at_return

    def environments(self) -> Mapping[str, Any]:
        """Returns, by the name of each task, a function that makes its environment, or its spec."""
        return named_sources(self.settings, self._given_env, "CartPole-v1 or --env=navigation")

    def expert(self, observation: Any) -> Any:
        """Returns the right action for one observation, if the settings have `has_expert`."""
        raise NotImplementedError

    def make_recipes(self) -> list[Recipe]:
        settings = self.settings
        keywords = parse_keywords(settings.env_kwargs)
        return [
            Recipe(
                task,
                source,
                keywords,
                action_mask=settings.action_mask,
                frame_stack=settings.frame_stack,
                fire_on_reset=settings.fire_on_reset,
            )
            for task, source in self.environments().items()
        ]

    def make_training_env(self) -> BatchEnv:
        settings, tasks = self.settings, self.tasks
        if settings.end_on_life_loss:  # The evaluator still plays whole games.
            by_life = [dataclasses.replace(each, end_on_life_loss=True) for each in tasks.recipes]
            tasks = Tasks(by_life, settings.vectorization)
        tensor = settings.vectorization == "tensor"
        return self._tensor_env() if tensor else HostEnv(tasks, self.batch)

    def make_expert(self, policy: Policy) -> Expert:
        return FunctionExpert(self.expert, self.observations, self.actions, policy.distribution)

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        return ActorCritic(
            self.observations.describe(),
            next(iter(heads.values())),
            hidden=settings.hidden,
            activation=settings.activation,
            lstm=settings.lstm_units,
            critic=VALUE in heads,
            encoder=self._encoder(),
            name="network",
            **self.network_options(),
        )

    def network_options(self) -> dict[str, Any]:
        log_std = None if self.actions.sizes else self.settings.initial_log_std
        return {"log_std": log_std, "normalize": self.settings.normalize_observations}

    def identity(self) -> dict[str, str]:
        return super().identity() | {"--activation": self.settings.activation}

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        has_one = isinstance(observation, dict) and MASK in observation
        if not self.settings.action_mask or has_one:
            return super().inputs_of(observation, action_mask)
        if action_mask is None:
            raise InputError("This run was trained with --action_mask, so give action_mask.")
        return super().inputs_of({"observation": observation, MASK: np.hstack(action_mask)}, None)

    def _tensor_env(self) -> BatchEnv:
        recipe, *others = self.tasks.recipes
        altered = recipe.keywords or recipe.action_mask or recipe.stack > 1
        if others or altered or recipe.task not in classic.BY_ID:
            raise InputError(
                f"--vectorization=tensor takes one of {', '.join(classic.BY_ID)}, without "
                "--env_kwargs, --action_mask or --frame_stack."
            )
        cap = gymnasium.spec(recipe.task).max_episode_steps
        assert cap is not None
        return classic.BY_ID[recipe.task](recipe.task, cap)

    def _encoder(self) -> keras.Layer | None:
        if not (name := self.settings.encoder):
            return None
        make = user_function("encoder", name, self._given_encoder)
        encoder = make(self.observations.encoded_space)
        if not isinstance(encoder, keras.Layer):
            raise InputError(f"--encoder={name} returned {encoder!r}, not a Keras layer or model.")
        return encoder
