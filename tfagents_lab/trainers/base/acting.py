"""What every trainer that acts in a world shares: its network, optimizer and workers."""

import abc
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.config.trainers.acting import ActingSettings, WorldSettings
from tfagents_lab.config.worlds.grounding import GROUNDING
from tfagents_lab.config.worlds.scenes import NAVIGATION, OBJECT_NAVIGATION
from tfagents_lab.networks.moments import Moments, RunningMoments
from tfagents_lab.optim.updater import Updater
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.contract import (
    Collected,
    EpisodeScalars,
    Evaluation,
    Scalars,
    Trainer,
    Validation,
    Worker,
)
from tfagents_lab.runtime.streams import Stream
from tfagents_lab.serving.model import Served
from tfagents_lab.worlds.grounding import GroundingWorld
from tfagents_lab.worlds.gym import GymWorld
from tfagents_lab.worlds.navigation import NavigationWorld
from tfagents_lab.worlds.object_navigation import ObjectNavigationWorld
from tfagents_lab.worlds.world import World


class WorkerState(NamedTuple):
    env: Any = ()
    episode: Any = ()  # [B, K] the totals so far of the episodes under way.
    memory: Any = ()
    discounted: Any = ()  # [B] their discounted rewards, whose deviation scales rewards.
    aggregate: Any = ()  # Labelled steps. They outlast the episodes.
    learner_memory: Any = ()  # Where `memory` is an expert's.


class Gradient(NamedTuple):
    gradients: list[tf.Tensor | None]
    norm: tf.Tensor  # Which the worker has seen to be finite.
    moments: Mapping[str, Moments]


def make_world(settings: WorldSettings, critic: bool, **parts: Any) -> World:
    """That of one agent. `parts` are the functions that a user passed to the Python API."""
    if settings.env == NAVIGATION:
        return NavigationWorld(settings, critic)
    if settings.env == OBJECT_NAVIGATION:
        return ObjectNavigationWorld(settings, critic)
    if settings.env == GROUNDING:
        return GroundingWorld(settings, critic)
    return GymWorld(settings, critic, **parts)


class WorldTrainer(Trainer):
    settings: ActingSettings
    tags: tuple[str, ...]  # What each task logs of its episodes.

    def __init__(self, settings: ActingSettings, world: World) -> None:
        super().__init__(settings)
        self.world = world
        self.tags = tuple(dict.fromkeys([rollouts.RETURN, rollouts.LENGTH, world.outcome]))
        self.policy, self.network = self.world.policy, self.world.policy.network
        self.updater = Updater(self.network.trainable_weights, settings)
        self.normalizers: dict[str, RunningMoments] = {**getattr(self.network, "normalizers", {})}
        self.acting_weights = [*self.network.weights]  # All that a rollout computes with.
        self.goal = settings.stop_at_return
        shown = (self.world.outcome, rollouts.LENGTH)
        self.headlines = {tag.removeprefix("Episode ").lower(): tag for tag in shown}

    @abc.abstractmethod
    def begin(self, state: WorkerState) -> WorkerState:
        """Fills in what the algorithm adds to a new worker's state."""

    @abc.abstractmethod
    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        """One worker's turn, under the rules of `Worker.collect`."""

    def make_worker(self, index: int) -> Worker:
        return _Worker(self, index)

    def read_weights(self) -> list[tf.Tensor]:
        """For `learn` to publish to the workers. No later update changes these tensors."""
        return [tf.convert_to_tensor(variable) for variable in self.acting_weights]

    def using(self, weights: Sequence[tf.Tensor]) -> keras.StatelessScope:
        """Inside it, the network and the normalisers compute with these published weights."""
        return keras.StatelessScope(list(zip(self.acting_weights, weights, strict=True)))

    def moments(self, rollout: rollouts.Rollout, **others: tf.Tensor) -> dict[str, Moments]:
        """For each normaliser, those of the observation's leaf or of the `[T, B]` other."""
        moments = {}
        for name in self.normalizers:
            values = others[name] if name in others else rollout.observation[name]
            moments[name] = Moments.of(*nests.merge_time((values, rollout.valid)))
        return moments

    def absorb(self, moments: Mapping[str, Moments]) -> None:
        for of_process in self.peers.each(dict(moments)):
            for name, batch in of_process.items():
                self.normalizers[name].absorb(batch)

    def apply(self, gradient: Gradient, rate: tf.Tensor) -> None:
        self.updater.apply_finite(gradient.gradients, gradient.norm, rate)
        self.absorb(gradient.moments)

    def episodes(self, table: tf.Tensor) -> Scalars:
        """What `rollouts.episode_table` counted."""
        table = table.numpy()
        return EpisodeScalars(self.world.env.tasks, self.tags, table[:, :-1], table[:, -1])

    def variables(self) -> list[keras.Variable]:
        return [*self.world.variables, *self.updater.variables]

    def validate(self) -> Validation:
        return self.world.validate(self.settings.validation_episodes, self.tags)

    def validation_rules(self) -> str:
        flags = self.settings.as_text()
        rules = ("env", "env_kwargs", "evaluation_steps", "evaluation_temperature")
        general = (f"--{name}={flags[name]}" for name in (*rules, "validation_episodes"))
        return " ".join([*general, *self.world.validation_rules()])

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        return self.world.evaluate(episodes, videos)

    def show(self, episodes: int) -> None:
        self.world.show(episodes)

    def served(self) -> Served:
        return self.world.served()

    def identity(self) -> Mapping[str, str]:
        return self.world.identity()

    def worker_identity(self) -> str:
        return self.world.worker_identity()

    def example_inputs(self) -> Any:
        return self.world.example_inputs


class _Worker(Worker):
    """Episodes that a checkpoint cannot bring back stay with the worker, and out of its state."""

    def __init__(self, trainer: WorldTrainer, index: int) -> None:
        self._trainer, self._index, self._env = trainer, index, trainer.world.env
        self._stream = Stream(trainer.settings.seed, index)
        self.tasks = self._env.tasks

    def initial_state(self, step: int) -> WorkerState:
        trainer, batch = self._trainer, self._trainer.world.batch
        seed = Stream(trainer.settings.seed, self._index, purpose=1).seed(step)
        env = self._env.start(self._index, batch, seed)
        episode = tf.zeros([batch, len(rollouts.summed(trainer.tags))])
        return self._savable(trainer.begin(WorkerState(env, episode)))

    def collect(self, state: WorkerState, step: int) -> Collected:
        if self._env.can_be_saved:
            return self._trainer.collect(self._index, state, self._stream.seed(step), step)
        whole = self._whole._replace(aggregate=state.aggregate)
        result = self._trainer.collect(self._index, whole, self._stream.seed(step), step)
        state = self._savable(result.state)
        return Collected(result.steps, result.experience, state, result.scalars)

    def close(self) -> None:
        self._trainer.world.close(self._index)

    def _savable(self, state: WorkerState) -> WorkerState:
        if self._env.can_be_saved:
            return state
        self._whole = state
        return WorkerState(aggregate=state.aggregate)
