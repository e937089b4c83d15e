"""Target-driven navigation as trainers see it: its environment, network and evaluation."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.acting.policy import Policy
from tfagents_lab.acting.rollouts import LENGTH, LOSS, RETURN, SIMILARITY, SUCCESS
from tfagents_lab.config.trainers.acting import WorldSettings
from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.recorder import scenes_of
from tfagents_lab.envs.navigation.scene import ACTIONS
from tfagents_lab.envs.navigation.targets import TEST, TRAIN, VALIDATION, Target, choose_targets
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv, Sight
from tfagents_lab.envs.navigation.video import save_gif
from tfagents_lab.envs.navigation.walks import Course, Walks
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.losses import imitation
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.metric import MetricNetwork
from tfagents_lab.networks.siamese import SiameseNetwork
from tfagents_lab.networks.whitening import Whitening
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.serving.model import Served
from tfagents_lab.worlds.world import World, checksum

_log = logging.getLogger(__name__)

_MAX_WHITENED_FEATURES = 4096  # Fitting takes time cubic in this.
_ROWS_AT_ONCE = 4096
_EPISODES_PER_VIDEO = 3
_VALIDATION_STREAM, _EVALUATION_STREAM, _VIDEO_STREAM = range(3)


class NavigationWorld(World):
    outcome = SUCCESS

    def __init__(self, settings: WorldSettings, critic: bool) -> None:
        if critic and settings.network == "metric":
            raise InputError("--network=metric learns from an expert. Use --trainer=dagger.")
        self._settings = settings
        scenes = scenes_of(settings)
        targets = choose_targets(scenes, settings)
        swapping = getattr(settings, "encourage_symmetry", False)  # Any view may become a goal.
        self.atlas = Atlas(scenes, targets, swapping or settings.train_on_all_targets)
        self.batch = max(settings.envs_per_worker, len(scenes))
        self._whitening = self._fit_whitening()
        size = settings.whiten or scenes[0].features.shape[2]
        self.example_inputs = {
            "views": tf.zeros([1, settings.history, size]),
            "target": tf.zeros([1, size]),
            "scene": tf.zeros([1], tf.int32),
        }
        self.network = self._make_network(critic)
        self.policy = Policy(self.network, Categorical([len(ACTIONS)]))
        self.network.build({name: tuple(x.shape) for name, x in self.example_inputs.items()})
        self._logits = Compiled(
            lambda *sight: self.network(self.env.inputs(Sight(*sight)))["logits"],
            any_batch_size=True,
        )

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.network.weights, *(self._whitening.weights if self._whitening else ())]

    @functools.cached_property
    def env(self) -> NavigationEnv:
        """Made on first use, after any restore, since it holds the features already whitened."""
        settings, features = self._settings, self._features()
        return NavigationEnv(
            self.atlas,
            self._whitening(features).numpy() if self._whitening else features,
            history=settings.history,
            cap=settings.episode_steps,
            all_goals=settings.train_on_all_targets,
        )

    def identity(self) -> dict[str, str]:
        """Other scenes make the weights meaningless, and other targets blur what was held out."""
        facts = {"scenes": ", ".join(scene.name for scene in self.atlas.scenes)}
        for scene in self.atlas.scenes:
            layout = checksum(scene.graph.astype("<i4"), scene.cells.astype("<i4"))
            facts[f"the graph of {scene.name}"] = f"{len(scene)} states, checksum {layout}"
            if self._settings.scenes:  # Recorded ones may differ in the last bit between machines.
                features = checksum(scene.features.astype("<f4", copy=False))
                facts[f"the features of {scene.name}"] = f"checksum {features}"
        for split in (TRAIN, VALIDATION, TEST):
            facts[f"{split} targets"] = ", ".join(sorted(t.task for t in self._targets(split)))
        flags = self._settings.as_text()
        return facts | {
            f"--{name}": flags[name]
            for name in ("train_on_all_targets", "feature_variants", "features")
        }

    def validate(self, episodes: int, tags: Sequence[str]) -> Validation:
        """The SPL on the validation targets. If there are none, training targets stand in."""
        targets, measure = self._targets(VALIDATION), _against_expert if LOSS in tags else None
        walks = self._walk(
            targets or self._targets(TRAIN), episodes, _VALIDATION_STREAM, measure=measure
        )
        figures = {RETURN: walks.returns, LENGTH: walks.length, SUCCESS: walks.success}
        if measure:
            similarity, figures[LOSS] = walks.measured.T
            figures[SIMILARITY] = similarity / walks.length
        means = np.stack([figures[tag].reshape(-1, episodes).mean(axis=1) for tag in tags], axis=1)
        tasks = tuple(target.task for target in targets)
        scalars = [Scalars(tasks, tuple(tags), means, np.ones(len(tasks)))] if tasks else []
        return Validation(float(walks.spl.mean()), scalars)

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        """`unseen_` marks the test targets, or if there are none, the validation targets."""
        for scene in self.atlas.scenes if videos else ():
            try:
                scene.frames([0])
            except InputError as error:
                raise InputError(f"{error} Without --video, no frames are needed.") from None
        prefixes = {TRAIN: "", TEST: "unseen_", VALIDATION: "validation_"}
        if not self._targets(TEST):
            prefixes[VALIDATION] = "unseen_"
        summary: dict[str, float] = {}
        tasks = {}
        for split, prefix in prefixes.items():
            if not (targets := self._targets(split)):
                continue
            walks = self._walk(targets, episodes, _EVALUATION_STREAM)
            course = self._course(_EVALUATION_STREAM)
            random = course.walk(
                self._goals(targets, episodes), course.random_policy, temperature=1
            )
            everywhere = np.ones(len(walks.length))
            for name, figures in {
                "": _figures(walks),
                "random_": _figures(random),
                "shortest_path_": {
                    "success": everywhere,
                    "length": walks.shortest,
                    "spl": everywhere,
                },
            }.items():
                summary |= {f"{prefix}{name}{key}": float(v.mean()) for key, v in figures.items()}
            for index, target in enumerate(targets):
                rows = slice(index * episodes, (index + 1) * episodes)
                tasks[target.task] = {
                    key: float(v[rows].mean()) for key, v in _figures(walks).items()
                }
            if videos:
                self._film(targets, videos, split)
        return Evaluation(summary, tasks)

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        flags = {name: getattr(self._settings, name) for name in WorldSettings.navigation_only}
        flags["max_episode_steps"] = flags.pop("episode_steps")
        return gymnasium.make("TargetNavigation-v0", render_mode=render_mode, **flags)

    def served(self) -> Served:
        size, history = self.atlas.scenes[0].features.shape[2], self._settings.history
        raw = {"views": ([history, size], "float32"), "target": ([size], "float32")}
        return self.policy.served({**raw, "scene": ([], "int32")}, self._whitening)

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        if action_mask is not None:
            raise InputError("A navigation policy takes no action_mask.")
        size, history = self.atlas.scenes[0].features.shape[2], self._settings.history
        try:
            views = np.array(observation["views"], np.float32).reshape(1, history, size)
            target = np.array(observation["target"], np.float32).reshape(1, size)
            scene = np.array([range(len(self.atlas.scenes))[observation["scene"]]], np.int32)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"Expected views [{history}, {size}], a target [{size}] and a scene's index, as "
                f"TargetNavigation-v0 gives them: {error}"
            ) from error
        if self._whitening:
            views, target = self._whitening(views), self._whitening(target)
        return {"views": views, "target": target, "scene": scene}

    def action_of(self, actions: np.ndarray) -> int:
        return int(actions[0])

    def _film(self, targets: Sequence[Target], folder: Path, split: str) -> None:
        """One episode for each of a scene's first targets, whatever its outcome."""
        for index, scene in enumerate(self.atlas.scenes):
            if not (own := [t for t in targets if t.scene == index][:_EPISODES_PER_VIDEO]):
                continue
            routes = self._walk(own, 1, _VIDEO_STREAM, keep_routes=True).routes
            first = int(self.atlas.first_state[index])
            episodes = [
                ([state - first for state in route], target.state)
                for route, target in zip(routes, own, strict=True)
            ]
            path = folder / f"{files.safe_name(scene.name)}-{split}.gif"
            save_gif(path, scene, episodes)
            _log.info("Saved %s", path)

    def _walk(self, targets: Sequence[Target], episodes: int, stream: int, **options: Any) -> Walks:
        temperature = self._settings.temperature
        return self._course(stream).walk(
            self._goals(targets, episodes), self._policy, temperature, **options
        )

    def _policy(self, views: np.ndarray, target: np.ndarray) -> np.ndarray:
        parts = (
            slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(views), _ROWS_AT_ONCE)
        )
        return np.concatenate(
            [self._logits(tf.constant(views[rows]), tf.constant(target[rows])) for rows in parts]
        )

    def _course(self, stream: int) -> Course:
        settings = self._settings
        _ = self.env  # Its tensors must not first be made inside a trace.
        return Course(
            self.atlas,
            settings.feature_variants,
            settings.history,
            settings.evaluation_cap,
            (settings.seed, stream),
        )

    def _goals(self, targets: Sequence[Target], episodes: int) -> np.ndarray:
        return np.repeat([self.atlas.state(target) for target in targets], episodes).astype(
            np.int32
        )

    def _targets(self, split: str) -> list[Target]:
        return [target for target in self.atlas.targets if target.split == split]

    def _features(self) -> np.ndarray:
        return np.concatenate([scene.features for scene in self.atlas.scenes])

    def _fit_whitening(self) -> Whitening | None:
        components, size = self._settings.whiten, self.atlas.scenes[0].features.shape[2]
        if not components:
            return None
        if not components <= size <= _MAX_WHITENED_FEATURES:
            raise InputError(
                f"--whiten={components} needs {components} to {_MAX_WHITENED_FEATURES} features a "
                f"view, but the scenes have {size}. Lower it, or give 0."
            )
        whitening = Whitening(components, name="whitening")
        whitening.adapt(self._features().reshape(-1, size))
        return whitening

    def _make_network(self, critic: bool) -> keras.Model:
        settings = self._settings
        if settings.network == "metric":
            return MetricNetwork(len(ACTIONS), settings.width, settings.embedding, name="network")
        names = [scene.name for scene in self.atlas.scenes]
        return SiameseNetwork(names, len(ACTIONS), settings.width, critic, name="network")


_compare = Compiled(
    lambda *pair: tf.stack([imitation.similarity(*pair), imitation.cross_entropy(*pair)], axis=-1),
    any_batch_size=True,
)


def _against_expert(logits: np.ndarray, expert: np.ndarray) -> np.ndarray:
    return _compare(tf.constant(logits), tf.constant(expert)).numpy()


def _figures(walks: Walks) -> dict[str, np.ndarray]:
    return {"success": walks.success, "length": walks.length, "spl": walks.spl}
