"""Target-driven navigation as trainers see it: its environment, network and evaluation."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfagents_lab.acting.experts import Expert, TensorExpert
from tfagents_lab.acting.policy import AuxiliaryLosses, Inputs, Outputs, Policy, Term
from tfagents_lab.acting.rollouts import LENGTH, LOSS, RETURN, SIMILARITY, SUCCESS
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.navigation import NavigationSettings, NavigationWorldSettings
from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.features import PIXELS, are_pixels
from tfagents_lab.envs.navigation.recorder import scenes_of
from tfagents_lab.envs.navigation.scene import ACTIONS, NO_MOVE
from tfagents_lab.envs.navigation.splits import TEST, TRAIN, VALIDATION
from tfagents_lab.envs.navigation.targets import Target, choose_targets
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv, Sight
from tfagents_lab.envs.navigation.video import save_gif
from tfagents_lab.envs.navigation.walks import Course, Logits, Walks
from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.losses import imitation
from tfagents_lab.networks.explorer import Explorer
from tfagents_lab.networks.heads import VALUE, Heads
from tfagents_lab.networks.metric import MetricNetwork
from tfagents_lab.networks.siamese import SiameseNetwork
from tfagents_lab.networks.whitening import Whitening
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.serving.model import Served, signature_of
from tfagents_lab.serving.policy import ServedPolicy
from tfagents_lab.worlds.world import World, checked_inputs, checksum, floats

_log = logging.getLogger(__name__)

_MAX_WHITENED_FEATURES = 4096  # Fitting takes time cubic in this.
_COMPONENTS = {"siamese": 64, "metric": 256, "recurrent": 256}  # Without `--whiten`.
_ROWS_AT_ONCE = 4096
_EPISODES_PER_VIDEO = 3
_VALIDATION_STREAM, _EVALUATION_STREAM, _VIDEO_STREAM = range(3)


class NavigationWorld(World):
    settings_class = NavigationWorldSettings
    settings: NavigationWorldSettings
    outcome = SUCCESS

    def __init__(
        self, settings: NavigationWorldSettings, run: RunSettings, with_expert: bool = False
    ) -> None:
        super().__init__(settings, run, with_expert)
        scenes = scenes_of(settings.part(NavigationSettings))
        targets = choose_targets(scenes, settings.part(NavigationSettings))
        any_goal = settings.encourage_symmetry or settings.train_on_all_targets
        self.atlas = Atlas(scenes, targets, any_goal)
        self._trained = [scene for scene in scenes if scene.split == TRAIN]
        self.batch = max(self.batch, len(self._trained))
        self._sees_pixels = (
            settings.is_shared and not settings.whiten and are_pixels(scenes[0].features)
        )
        self._whitening = self._fit_whitening()
        self._raw = self._space(scenes[0].features.shape[2])
        self.observations = (
            self._space(self._whitening.components) if self._whitening else self._raw
        )
        self.actions = Actions(spaces.Discrete(len(ACTIONS)))
        self._steppers: dict[int, Compiled] = {}

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        if settings.network == "siamese":
            scenes = [scene.name for scene in self.atlas.scenes]
            critic = VALUE in heads
            return SiameseNetwork(scenes, len(ACTIONS), settings.width, critic, name="network")
        if settings.is_shared:
            for scene in (scene for scene in self.atlas.scenes if not scene.turns_by_quarters):
                raise InputError(
                    f"{scene.path}: --network=recurrent needs four headings at each position."
                )
            picture = PIXELS if self._sees_pixels else ()
            return Explorer(len(ACTIONS), settings.width, picture, VALUE in heads, name="network")
        if not self.with_expert:
            raise InputError("--network=metric learns from an expert. Use --trainer=dagger.")
        return MetricNetwork(len(ACTIONS), settings.width, settings.embedding, name="network")

    def auxiliary_losses(self, network: keras.Model) -> AuxiliaryLosses:
        if isinstance(network, MetricNetwork):
            return _MetricLosses(network, self.settings.distance_weight, self.settings.move_weight)
        return AuxiliaryLosses()

    def make_expert(self, policy: Policy) -> Expert:
        assert isinstance(self.env, NavigationEnv)
        return TensorExpert(self.env.advise)

    def augment(self, observation: Any, advice: Advice, uniform: tf.Tensor) -> tuple[Any, Advice]:
        if not self.settings.encourage_symmetry:
            return observation, advice
        assert isinstance(self.env, NavigationEnv)
        # The way back is not the way there reversed in its first step, so ask the expert anew.
        swapped = self.env.swap(observation, uniform < 0.5)
        return swapped, self.env.advise(swapped)

    def make_training_env(self) -> NavigationEnv:
        """Returns environments that hold the features already whitened, by the restored weights."""
        settings = self.settings
        features = np.concatenate([scene.features for scene in self.atlas.scenes])
        return NavigationEnv(
            self.atlas,
            self._whitening(features).numpy() if self._whitening else features,
            history=settings.history,
            cap=settings.episode_steps,
            all_goals=settings.train_on_all_targets,
            shared=settings.is_shared,
            progress_reward=settings.progress_reward,
        )

    def identity(self) -> dict[str, str]:
        """Other scenes make the weights meaningless, and other targets blur what was held out."""
        facts = {"scenes": ", ".join(scene.name for scene in self.atlas.scenes)}
        for scene in self.atlas.scenes:
            layout = checksum(scene.graph.astype("<i4"), scene.cells.astype("<i4"))
            facts[f"the graph of {scene.name}"] = f"{len(scene)} states, checksum {layout}"
            if self.settings.scenes:  # Recorded ones may differ in the last bit between machines.
                features = checksum(scene.features.astype("<f4", copy=False))
                facts[f"the features of {scene.name}"] = f"checksum {features}"
        for split in (TRAIN, VALIDATION, TEST):
            facts[f"{split} targets"] = ", ".join(sorted(t.task for t in self._targets(split)))
        flags = self.settings.as_text()
        return facts | {
            f"--{name}": flags[name]
            for name in ("train_on_all_targets", "feature_variants", "features")
        }

    def validate(self, policy: Policy, episodes: int) -> Validation:
        """Scores the SPL on the validation targets.

        If there are none, training targets stand in.
        """
        targets = self._targets(VALIDATION)
        measure = _against_expert if self.with_expert else None
        walks = self._walk(
            policy, targets or self._targets(TRAIN), episodes, _VALIDATION_STREAM, measure=measure
        )
        figures = {LENGTH: walks.length, SUCCESS: walks.success}
        if measure:
            similarity, figures[LOSS] = walks.measured.T
            figures[SIMILARITY] = similarity / walks.length
        else:
            figures[RETURN] = walks.returns
        means = np.stack([each.reshape(-1, episodes).mean(axis=1) for each in figures.values()], 1)
        tasks = tuple(target.task for target in targets)
        scalars = [Scalars(tasks, tuple(figures), means, np.ones(len(tasks)))] if tasks else []
        return Validation(float(walks.spl.mean()), scalars)

    def evaluate(self, policy: Policy, episodes: int) -> Evaluation:
        """Plays all targets. `unseen_` marks the test ones, and `validation_` those that chose."""
        prefixes = {TRAIN: "", TEST: "unseen_", VALIDATION: "validation_"}
        summary: dict[str, float] = {}
        tasks = {}
        for split, prefix in prefixes.items():
            if not (targets := self._targets(split)):
                continue
            walks = self._walk(policy, targets, episodes, _EVALUATION_STREAM)
            course = self._course(_EVALUATION_STREAM)
            random = course.walk(
                self._goals(targets, episodes), course.random_policy, temperature=1
            )
            shuffled = {}
            if split == TEST and (shown := self._others(targets)):
                decoys = self._goals(shown, episodes)
                blind = self._walk(policy, targets, episodes, _EVALUATION_STREAM, shown=decoys)
                shuffled = {"shuffled_": _figures(blind)}
            everywhere = np.ones(len(walks.length))
            for name, figures in {
                "": _figures(walks),
                **shuffled,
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
        return Evaluation(summary, tasks)

    def film(self, policy: Policy, episodes: int, folder: Path) -> None:
        for scene in self.atlas.scenes:
            try:
                scene.frames([0])
            except InputError as error:
                raise InputError(f"{error} Without --video, no frames are needed.") from None
        for split in (TRAIN, TEST, VALIDATION):
            self._film(policy, self._targets(split), folder, split)

    def make_env(self, render_mode: str | None) -> gymnasium.Env:
        return gymnasium.make(
            "TargetNavigation-v0",
            max_episode_steps=self.settings.episode_steps,
            render_mode=render_mode,
            settings=self.settings.part(NavigationSettings),
        )

    def served(self, policy: Policy, facts: Mapping[str, Any]) -> Served:
        raw = {name: (leaf.shape, leaf.dtype) for name, leaf in self._raw.leaves.items()}
        signature = signature_of(policy.example_inputs) | raw
        return ServedPolicy(policy.network, signature, facts, self._whitening)

    def inputs_of(self, observation: Any, action_mask: Any) -> dict[str, Any]:
        if action_mask is not None:
            raise InputError("A navigation policy takes no action_mask.")
        inputs = checked_inputs(self._raw, observation)
        if self._whitening:
            inputs |= {name: self._whitening(inputs[name]) for name in ("views", "target")}
        return inputs

    def _space(self, size: int) -> Observations:
        """Returns the space of observations in which a view has `size` features."""
        views = floats(self.settings.history, size)
        if self.settings.is_shared:
            move = spaces.Discrete(NO_MOVE + 1)
            return Observations(spaces.Dict(views=views, target=floats(size), move=move))
        scene = spaces.Discrete(len(self.atlas.scenes))
        return Observations(spaces.Dict(views=views, target=floats(size), scene=scene))

    def _film(self, policy: Policy, targets: Sequence[Target], folder: Path, split: str) -> None:
        """Films one episode for each of a scene's first targets, whatever its outcome."""
        for index, scene in enumerate(self.atlas.scenes):
            if not (own := [t for t in targets if t.scene == index][:_EPISODES_PER_VIDEO]):
                continue
            routes = self._walk(policy, own, 1, _VIDEO_STREAM, keep_routes=True).routes
            first = int(self.atlas.first_state[index])
            episodes = [
                ([state - first for state in route], target.state)
                for route, target in zip(routes, own, strict=True)
            ]
            path = folder / f"{files.safe_name(scene.name)}-{split}.gif"
            save_gif(path, scene, episodes)
            _log.info("Saved %s", path)

    def _walk(
        self, policy: Policy, targets: Sequence[Target], episodes: int, stream: int, **options: Any
    ) -> Walks:
        course = self._course(stream)
        goals = self._goals(targets, episodes)
        return course.walk(goals, self._logits_of(policy), policy.temperature, **options)

    def _logits_of(self, policy: Policy) -> Logits:
        """Returns a function for one walk, which keeps the memories of its episodes."""

        def step(sight: Sight, memory: Any) -> tuple[tf.Tensor, Any]:
            outputs, memory = policy.step(self.env.inputs(sight), memory)
            return outputs["logits"], memory

        compiled = self._steppers.setdefault(
            id(policy.network), Compiled(step, any_batch_size=True)
        )
        memory: Any = ()

        def logits(
            views: np.ndarray, target: np.ndarray, move: np.ndarray, kept: np.ndarray | None
        ) -> np.ndarray:
            nonlocal memory
            if kept is None:
                memory = policy.blank_memory(len(views))
            else:
                memory = nests.gather(memory, np.flatnonzero(kept))
            parts = []
            for first in range(0, len(views), _ROWS_AT_ONCE):
                rows = slice(first, first + _ROWS_AT_ONCE)
                sight = Sight(*(tf.constant(each[rows]) for each in (views, target, move)))
                parts.append(compiled(sight, memory[rows]))
            found, memory = nests.join(parts) if len(parts) > 1 else parts[0]
            return found.numpy()

        return logits

    def _course(self, stream: int) -> Course:
        settings = self.settings
        _ = self.env  # Its tensors must not first be made inside a trace.
        return Course(
            self.atlas,
            settings.feature_variants,
            settings.history,
            settings.evaluation_cap,
            (self.run.seed, stream),
        )

    def _goals(self, targets: Sequence[Target], episodes: int) -> np.ndarray:
        return np.repeat([self.atlas.state(target) for target in targets], episodes).astype(
            np.int32
        )

    def _targets(self, split: str) -> list[Target]:
        return [target for target in self.atlas.targets if target.split == split]

    def _others(self, targets: Sequence[Target]) -> list[Target]:
        """Returns the next target of each one's scene, or nothing if any scene has only one."""
        others = []
        for _, group in itertools.groupby(targets, key=lambda target: target.scene):
            first, *rest = group
            if not rest:
                return []
            others += [*rest, first]
        return others

    def _fit_whitening(self) -> Whitening | None:
        components = 0 if self._sees_pixels else self.settings.whiten
        size = self.atlas.scenes[0].features.shape[2]
        if components is None:
            wanted = _COMPONENTS[self.settings.network]
            states = sum(map(len, self._trained))
            components = min(wanted, size, states - 1) if size <= _MAX_WHITENED_FEATURES else 0
        if not components:
            return None
        if not components <= size <= _MAX_WHITENED_FEATURES:
            raise InputError(
                f"--whiten={components} needs {components} to {_MAX_WHITENED_FEATURES} features a "
                f"view, but the scenes have {size}. Lower it, or give 0."
            )
        whitening = Whitening(components, name="whitening")
        whitening.adapt(np.concatenate([each.features for each in self._trained]).reshape(-1, size))
        return whitening


class _MetricLosses(AuxiliaryLosses):
    """The metric network's errors in the expert's distances, and in predicting its own moves."""

    def __init__(self, network: MetricNetwork, distance_weight: float, move_weight: float) -> None:
        self._network = network
        self._distance_weight = distance_weight
        self._move_weight = move_weight

    def of_outputs(self, outputs: Outputs, advice: Advice | None) -> dict[str, Term]:
        assert advice is not None
        errors = imitation.distance_error(outputs["distance"], advice.distance)
        return {"Distance Loss": Term(self._distance_weight, errors)}

    def of_transitions(self, before: Inputs, action: tf.Tensor, after: Inputs) -> dict[str, Term]:
        errors = self._network.move_error(before, action, after)
        return {"Move Loss": Term(self._move_weight, errors)}


_compare = Compiled(
    lambda *pair: tf.stack([imitation.similarity(*pair), imitation.cross_entropy(*pair)], axis=-1),
    any_batch_size=True,
)


def _against_expert(logits: np.ndarray, expert: np.ndarray) -> np.ndarray:
    return _compare(tf.constant(logits), tf.constant(expert)).numpy()


def _figures(walks: Walks) -> dict[str, np.ndarray]:
    return {"success": walks.success, "length": walks.length, "spl": walks.spl}
