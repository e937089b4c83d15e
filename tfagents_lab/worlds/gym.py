"""Gymnasium environments as a world: the network that their spaces call for, and ways to step."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import gymnasium
import keras
import numpy as np

from tfagents_lab.acting.experts import Expert, LiveExpert
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.gym import GymSettings, parse_layers
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.envs import classic
from tfagents_lab.envs.batch_env import BatchEnv
from tfagents_lab.envs.host import advice, conformance, minigrid, statistics
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import MASK
from tfagents_lab.envs.tensor.batch import SpacedBatch
from tfagents_lab.envs.tensor.interface import TensorEnv
from tfagents_lab.errors import InputError
from tfagents_lab.networks import encoders
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.heads import VALUE, Heads, deviation
from tfagents_lab.worlds.host import NamedWorld


class GymWorld(NamedWorld):
    """The world of `--env`'s Gymnasium environments, and the base of most worlds of users' own.

    Those override `environments`, and perhaps `expert`. `encoder` and the other `given` functions
    are those that were passed to `api.train`, if any.
    """

    settings_class: ClassVar[type[WorldSettings]] = GymSettings
    example = "CartPole-v1 or --env=navigation"

    def __init__(
        self,
        settings: GymSettings,
        run: RunSettings,
        with_expert: bool = False,
        encoder: Callable[[gymnasium.Space], keras.Layer] | None = None,
        **given: Any,
    ) -> None:
        self._given_encoder = encoder
        self._expert_maker: advice.Maker | None = None
        super().__init__(settings, run, with_expert, **given)
        self._refuse_idle_flags()
        wrapped = self.tasks.survey.normalized
        self.normalizes = settings.normalize_observations or statistics.OBSERVATIONS in wrapped
        self.needs_scaled_rewards = statistics.REWARDS in wrapped

    def expert(self, observation: Any) -> Any:
        """Returns the right action for one observation, if the settings have `has_expert`."""
        raise NotImplementedError

    def recipe_options(self) -> dict[str, Any]:
        names = (
            "action_mask",
            "frame_stack",
            "frame_size",
            "fire_on_reset",
            "keep_wrapper_statistics",
        )
        return super().recipe_options() | {name: getattr(self.settings, name) for name in names}

    def make_training_env(self) -> BatchEnv:
        tasks = self.tasks
        by_life = self.settings.end_on_life_loss  # The evaluator still plays whole games.
        if by_life or self._expert_maker:
            changes: dict[str, Any] = {"end_on_life_loss": by_life, "expert": self._expert_maker}
            recipes = [dataclasses.replace(each, **changes) for each in tasks.recipes]
            singly = self._expert_maker and self.settings.vectorization == "auto"
            tasks = Tasks(recipes, "inline" if singly else self.settings.vectorization)
        if tasks.stepping != "tensor":
            return HostEnv(tasks, self.batch)
        env = tasks.tensor_env or self._classic()
        return SpacedBatch(env, tasks.names[0], self.settings.preprocessing_version)

    def summary(self) -> dict[str, list[str]]:
        wrappers = [
            f"Normalize{what.title()} is turned off, and the run normalises {what}s in its place"
            for what in sorted(self.tasks.survey.normalized)
        ]
        return super().summary() | {"Wrappers": wrappers}

    def make_expert(self, policy: Policy) -> Expert:
        return self.function_expert(self.expert, policy)

    def function_expert(self, function: Callable[[Any], Any], policy: Policy) -> Expert:
        if self.observations.texts:  # Only the environment's side has the text itself.
            return self.live_expert(functools.partial(advice.Stateless, function), policy)
        return super().function_expert(function, policy)

    def live_expert(self, maker: advice.Maker, policy: Policy) -> Expert:
        """Puts an expert beside each training environment, before any of them is made."""
        if (stepping := self.settings.vectorization) in ("native", "tensor"):
            raise InputError(
                f"This expert needs single environments, so drop --vectorization={stepping}."
            )
        self._expert_maker = maker
        assert isinstance(self.env, HostEnv)
        return LiveExpert(self.env, self.observations, self.actions, policy.distribution)

    def expert_maker(self, name: str, given: Any = None) -> advice.Maker:
        """Returns what `--expert` names, or else the expert that the environment brings."""
        if name:
            return user_function("expert", name, given)
        task = self.tasks.names[0]
        with contextlib.closing(self.make_env(None)) as env:
            if minigrid.is_babyai(env):
                return minigrid.Bot
            conformance.reset(task, env, seed=0)  # It explains an old interface.
            if advice.INFO_KEY in env.reset(seed=0)[1]:
                return advice.FromInfo
        raise InputError(
            f'{task} has no expert, as its reset gives no info["{advice.INFO_KEY}"], so DAgger '
            "needs --expert_run or --expert_function, or a class as --expert."
        )

    def leaves(self) -> dict[str, dict[str, Any]]:
        leaves = super().leaves()
        for name in [name for name, leaf in leaves.items() if leaf["kind"] in ("image", "grid")]:
            if layers := parse_layers(self.settings.image_layers):
                leaves[name]["layers"] = layers
            if self.settings.fusion != "gated":
                leaves[name]["gated"] = False
            if self.settings.normalize_pixels and leaves[name]["kind"] == "image":
                leaves[name] = encoders.by_pixel(leaves[name])
        return leaves

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        return ActorCritic(
            encoders.standardized(self.leaves(), self.normalizes),
            next(iter(heads.values())),
            hidden=settings.hidden,
            activation=settings.activation,
            lstm=settings.lstm_units,
            critic=VALUE in heads,
            deviation=deviation(heads),
            encoder=self._encoder(),
            name="network",
            **self.network_options(),
        )

    def make_encoder(self) -> keras.Layer:
        leaves = encoders.standardized(self.leaves(), self.normalizes)
        return self._encoder() or encoders.SpaceEncoder(leaves, name="encoder")

    def network_options(self) -> dict[str, Any]:
        log_std = None if self.actions.sizes else self.settings.initial_log_std
        return {"log_std": log_std, "normalize": self.normalizes}

    def identity(self) -> dict[str, str]:
        pixels = {"--normalize_pixels": "true"} if self.settings.normalize_pixels else {}
        return super().identity() | {"--activation": self.settings.activation} | pixels

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str], network: keras.Model
    ) -> Mapping[str, np.ndarray]:
        """A clone has learnt no deviation, so this run's `--initial_log_std` stands."""
        if identity.get("--trainer") != "bc":
            return weights
        for fact in ("actions", "observations"):
            if _without_lengths(identity[fact]) != _without_lengths(self.identity()[fact]):
                raise InputError(
                    f"--init_from: that clone has the {fact} {identity[fact]:.200}, and this run "
                    f"has {self.identity()[fact]:.200}, so it would act differently. Clone again "
                    "with this run's --env."
                )
        if not hasattr(network, "log_std"):
            return weights
        return {**weights, network.log_std.path: network.log_std.numpy()}

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        has_one = isinstance(observation, dict) and MASK in observation
        if not self.settings.action_mask or has_one:
            return super().inputs_of(observation, action_mask)
        if action_mask is None:
            raise InputError("This run was trained with --action_mask, so give action_mask.")
        return super().inputs_of({"observation": observation, MASK: np.hstack(action_mask)}, None)

    def _refuse_idle_flags(self) -> None:
        settings = self.settings
        if self.actions.sizes:
            settings.refuse(["initial_log_std"], f"the discrete actions {self.actions.space}")
        if not any(map(encoders.can_standardize, self.observations.describe().values())):
            settings.refuse(
                ["normalize_observations"],
                "categories, or to pictures with bounds, which have --normalize_pixels",
            )
        kinds = {leaf.kind for leaf in self.observations.leaves.values()}
        if "image" not in kinds:
            settings.refuse(["normalize_pixels"], "observations without pictures")
        if not kinds & {"image", "grid"}:
            settings.refuse(["image_layers", "fusion"], "observations without pictures")
        if "text" not in kinds:
            settings.refuse(["text_length", "fusion"], "observations without text")
        if not any(recipe.is_atari for recipe in self.tasks.recipes):
            settings.refuse(["frame_size"], "an environment that is no Atari game")
        if self.tasks.survey.has_own_mask:
            settings.refuse(["action_mask"], f"an observation whose own {MASK} is always obeyed")

    def _classic(self) -> TensorEnv:
        recipe, *others = self.tasks.recipes
        altered = recipe.keywords or recipe.action_mask or recipe.stack > 1
        if others or altered or recipe.task not in classic.BY_ID:
            raise InputError(
                f"--vectorization=tensor takes one of {', '.join(classic.BY_ID)} without "
                "--env_kwargs, or one api.TensorEnv, and neither --action_mask nor --frame_stack."
            )
        return classic.BY_ID[recipe.task]()

    def _encoder(self) -> keras.Layer | None:
        if not (name := self.settings.encoder):
            return None
        make = user_function("encoder", name, self._given_encoder)
        encoder = make(self.encoded_space())
        if not isinstance(encoder, keras.Layer):
            raise InputError(f"--encoder={name} returned {encoder!r}, not a Keras layer or model.")
        return encoder


def _without_lengths(described: str) -> dict[str, Any]:
    """Reads a space's description, but for the lengths of texts, on which no weight rests."""
    facts = json.loads(described)
    return facts | {name: each["tokens"] for name, each in facts.items() if "tokens" in each}
