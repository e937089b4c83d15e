"""Gymnasium environments as a world: the network that their spaces call for, and ways to step."""

import dataclasses
from collections.abc import Callable

import gymnasium
import keras

from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.trainers.acting import WorldSettings
from tfagents_lab.config.worlds.gym import user_function
from tfagents_lab.envs import classic
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.distributions import Categorical, Gaussian
from tfagents_lab.worlds.host import HostWorld, named_recipes


class GymWorld(HostWorld):
    """`env` and `encoder` are the functions that were passed to `api.train`, if any."""

    def __init__(
        self,
        settings: WorldSettings,
        critic: bool,
        env: Callable[..., gymnasium.Env] | None = None,
        encoder: Callable[[gymnasium.Space], keras.Layer] | None = None,
    ) -> None:
        self._settings, self._critic, self._given_encoder = settings, critic, encoder
        recipes = named_recipes(
            settings,
            env,
            action_mask=settings.action_mask,
            frame_stack=settings.frame_stack,
            fire_on_reset=settings.fire_on_reset,
        )
        super().__init__(settings, recipes)

    def identity(self) -> dict[str, str]:
        return super().identity() | {"--activation": self._settings.activation}

    def _make_policy(self) -> Policy:
        settings, actions = self._settings, self.tasks.actions
        distribution = Categorical(actions.sizes) if actions.sizes else Gaussian(actions.dimensions)
        network = ActorCritic(
            self.tasks.observations.describe(),
            distribution.size,
            hidden=settings.hidden,
            activation=settings.activation,
            lstm=getattr(settings, "lstm_units", 0),
            critic=self._critic,
            log_std=None if actions.sizes else getattr(settings, "initial_log_std", 0.0),
            normalize=settings.normalize_observations,
            encoder=self._encoder(),
            name="network",
        )
        return Policy(network, distribution)

    def _training_env(self) -> BatchEnv:
        settings, tasks = self._settings, self.tasks
        if settings.end_on_life_loss:  # The evaluator still plays whole games.
            by_life = [dataclasses.replace(each, end_on_life_loss=True) for each in tasks.recipes]
            tasks = Tasks(by_life, settings.vectorization)
        tensor = settings.vectorization == "tensor"
        return self._tensor_env() if tensor else HostEnv(tasks, self.batch)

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
        if not (name := self._settings.encoder):
            return None
        make = user_function("encoder", name, self._given_encoder)
        encoder = make(self.tasks.observations.encoded_space)
        if not isinstance(encoder, keras.Layer):
            raise InputError(f"--encoder={name} returned {encoder!r}, not a Keras layer or model.")
        return encoder
