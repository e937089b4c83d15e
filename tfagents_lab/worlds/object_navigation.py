"""Object-goal navigation as trainers see it: its environment, network and evaluation."""

import logging
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
from gymnasium import spaces

from tfagents_lab.acting.experts import Expert, TensorExpert
from tfagents_lab.acting.policy import Player, Policy
from tfagents_lab.acting.rollouts import LENGTH, RETURN, SUCCESS
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import names
from tfagents_lab.config.worlds.object_navigation import (
    ObjectNavigationSettings,
    ObjectNavigationWorldSettings,
)
from tfagents_lab.envs.object_navigation import benchmark, video, walks
from tfagents_lab.envs.object_navigation.benchmark import ACTIONS, TEST, TRAIN, VALIDATION
from tfagents_lab.envs.object_navigation.dataset import Dataset, Split
from tfagents_lab.envs.object_navigation.episodes import Episodes
from tfagents_lab.envs.object_navigation.tensor_env import ObjectNavigationEnv
from tfagents_lab.envs.object_navigation.walks import Walks
from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.errors import InputError
from tfagents_lab.networks.actor_critic import ActorCritic
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.networks.objects import BaselineEncoder, ObjectEncoder, RelationGraphEncoder
from tfagents_lab.networks.visual_transformer import TransformerEncoder
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.worlds.world import World, checksum, floats

_log = logging.getLogger(__name__)

_EPISODES_AT_ONCE = 256
_EPISODES_PER_VIDEO = 4
_FILMABLE = "has a path, in a scene with images.hdf5"


class ObjectNavigationWorld(World):
    settings_class = ObjectNavigationWorldSettings
    settings: ObjectNavigationWorldSettings
    outcome = SUCCESS

    def __init__(
        self, settings: ObjectNavigationWorldSettings, run: RunSettings, with_expert: bool = False
    ) -> None:
        super().__init__(settings, run, with_expert)
        self._data = Dataset(settings.part(ObjectNavigationSettings))
        seen = spaces.Dict(
            {name: floats(*shape) for name, shape in self._data.files.shapes.items()},
            target=spaces.Discrete(len(self._data.classes)),
            previous_action=spaces.Discrete(benchmark.NO_ACTION + 1),
        )
        self.observations = Observations(seen)
        self.actions = Actions(spaces.Discrete(len(ACTIONS)))

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        return ActorCritic(
            self.observations.describe(),
            len(ACTIONS),
            hidden=settings.hidden,
            activation=settings.activation,
            lstm=settings.lstm_units,
            critic=VALUE in heads,
            encoder=self._make_encoder(),
            name="network",
        )

    def make_expert(self, policy: Policy) -> Expert:
        assert isinstance(self.env, ObjectNavigationEnv)
        return TensorExpert(self.env.advise)

    def make_training_env(self) -> ObjectNavigationEnv:
        settings = self.settings
        _log.info("Scenes:      %s", self._data.describe())
        # So that bad input is met now, and not hours later.
        if self.run.test_after_train:
            self._data.episodes(TEST, 1)
        if self.run.test_after_train or self.run.validate_every != 0:
            self._data.episodes(VALIDATION, 1)
            self._data.split(VALIDATION).views(np.zeros(1, int))
        split = self._data.split(TRAIN)
        return ObjectNavigationEnv(
            split, cap=settings.episode_steps, strict_done=settings.strict_done
        )

    def identity(self) -> dict[str, str]:
        flags = self.settings.as_text()
        return {
            "targets": ", ".join(self._data.classes),
            **{f"--{name}": flags[name] for name in ("network", "activation", "transformer_heads")},
        }

    def worker_identity(self) -> str:
        """Names the training scenes, through which the workers' episodes are numbered."""
        atlas = self._data.split(TRAIN).atlas
        return f"{len(atlas.rooms)} training scene(s), checksum {checksum(atlas.successors)}"

    def validation_rules(self) -> list[str]:
        if self.run.validate_every == 0:
            return super().validation_rules()
        fixed = self._data.episodes(VALIDATION, self.run.validation_episodes).values()
        own = checksum(np.hstack(list(fixed))), f"--strict_done={self.settings.strict_done}"
        return [*super().validation_rules(), *own]

    def validate(self, policy: Policy, episodes: int) -> Validation:
        """Scores the success rate, by which the papers choose a checkpoint."""
        played = {
            kind: self._walk(policy, VALIDATION, kind, each)
            for kind, each in self._data.episodes(VALIDATION, episodes).items()
        }
        sums = [
            [w.returns.sum(), w.length.sum(), w.success.sum(), w.spl.sum()] for w in played.values()
        ]
        scalars = Scalars(
            tuple(f"{kind}-val" for kind in played),
            (RETURN, LENGTH, SUCCESS, "Episode SPL"),
            sums,
            [len(each.length) for each in played.values()],
        )
        return Validation(_figures(*played.values())["success"], [scalars])

    def evaluate(self, policy: Policy, episodes: int) -> Evaluation:
        """Plays the test scenes. `long_` marks episodes whose shortest path has 5 steps or more."""
        fixed = self._data.episodes(TEST, episodes)
        _log.info("Episodes: %s", self._data.lists or "drawn, as there is no --episode_lists")
        played = {kind: self._walk(policy, TEST, kind, each) for kind, each in fixed.items()}
        chance = [self._walk(None, TEST, kind, each) for kind, each in fixed.items()]
        summary: dict[str, float] = {}
        for prefix, walked in {"": list(played.values()), "random_": chance}.items():
            for group, long in {"": False, "long_": True}.items():
                figures = _figures(*walked, only_long=long)
                summary |= {f"{prefix}{group}{name}": value for name, value in figures.items()}
        return Evaluation(summary, {kind: _figures(each) for kind, each in played.items()})

    def film(self, policy: Policy, episodes: int, folder: Path) -> None:
        split = self._data.split(TEST)
        chosen = {
            kind: video.choose(split, each, _EPISODES_PER_VIDEO)
            for kind, each in self._data.episodes(TEST, episodes).items()
        }
        if not any(len(each.goal) for each in chosen.values()):
            raise InputError(f"--video: no test episode {_FILMABLE}.")
        for kind, some in chosen.items():
            if not len(some.goal):
                _log.warning("No video of a %s: none of its episodes %s.", kind, _FILMABLE)
                continue
            video.save(folder / f"{kind}.gif", split, some, self._walk(policy, TEST, kind, some))
            _log.info("Saved %s", folder / f"{kind}.gif")

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        flags = {name: getattr(self.settings, name) for name in names(ObjectNavigationSettings)}
        flags["max_episode_steps"] = flags.pop("episode_steps")
        del flags["episode_lists"]
        return gymnasium.make("ObjectGoalNavigation-v0", render_mode=render_mode, **flags)

    def _walk(self, policy: Policy | None, split: str, kind: str, episodes: Episodes) -> Walks:
        """Plays the episodes with the policy, or without one, at random."""
        settings = self.settings
        data = self._data.split(split)
        cap = settings.evaluation_steps or benchmark.evaluation_cap(kind)
        random = np.random.default_rng(self.run.seed)
        parts = []
        for first in range(0, len(episodes.goal), _EPISODES_AT_ONCE):
            some = Episodes(*(column[first : first + _EPISODES_AT_ONCE] for column in episodes))
            agent = self._agent(policy, data, random) if policy else walks.at_random(random)
            parts.append(walks.walk(data.atlas, some, agent, cap, settings.strict_done))
        return Walks.joined(parts)

    def _agent(self, policy: Policy, data: Split, random: np.random.Generator) -> walks.Agent:
        player = Player(policy, random)

        def act(kept: np.ndarray, goal: np.ndarray, state: np.ndarray, last: np.ndarray) -> Any:
            target, last = np.array([goal % len(data.atlas.classes), last], np.int32)
            player.keep(kept)
            inputs = {**data.views(state), "target": target, "previous_action": last}
            return player(inputs, first=last == benchmark.NO_ACTION)

        return act

    def _make_encoder(self) -> ObjectEncoder:
        settings = self.settings
        common: dict[str, Any] = {"actions": len(ACTIONS), "width": settings.width}
        common |= {"classes": len(self._data.classes), "name": "encoder"}
        if settings.network == "lstm":
            return BaselineEncoder(**common)
        if "detections" not in self._data.files.shapes:
            raise InputError(
                f"--network={settings.network} needs detections, and none are read from these "
                f"scenes with --detector={settings.detector}. --network=lstm does without."
            )
        if settings.network == "graph":
            return RelationGraphEncoder(**common)
        return TransformerEncoder(
            layers=settings.transformer_layers,
            heads=settings.transformer_heads,
            tokens=settings.detection_tokens,
            **common,
        )


def _figures(*parts: Walks, only_long: bool = False) -> dict[str, float]:
    """Means over episodes, or nothing if there are none."""
    walked = Walks.joined(parts)
    rows = walked.long | (not only_long)
    figures = {"success": walked.success, "spl": walked.spl, "length": walked.length}
    return {name: float(values[rows].mean()) for name, values in figures.items() if rows.any()}
