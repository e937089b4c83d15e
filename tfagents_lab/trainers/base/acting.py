"""What every trainer that acts in a world shares: its network, optimizer and workers."""

import abc
import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.acting import info, rollouts
from tfagents_lab.acting.policy import Policy, PolicyFactory, Term
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.trainers.acting import ActingSettings
from tfagents_lab.config.worlds import registry
from tfagents_lab.config.worlds.world import IMITATION
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.networks.moments import Moments, RunningMoments
from tfagents_lab.networks.pretrained import Weights
from tfagents_lab.networks.training_mode import Statistics, TrainingPass
from tfagents_lab.optim.updater import Updater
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
from tfagents_lab.trainers.base.published import Published
from tfagents_lab.worlds.world import World

_SMALL_NETWORK = 500_000  # Weights.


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
    statistics: Statistics  # Of a user's batch norm, after the pass that gave the gradients.


class WorldTrainer(Trainer):
    """`policy` and `objects` are what was passed to the Python API. The latter go to the world."""

    settings: ActingSettings
    tags: tuple[str, ...]  # What each task logs of its episodes.
    published: Published  # Of a trainer whose workers act on a copy of the weights.

    def __init__(
        self,
        settings: ActingSettings,
        policy: PolicyFactory | None = None,
        *,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        **objects: Any,
    ) -> None:
        super().__init__(settings)
        if vocabulary := Vocabulary.among(assets or source_assets or {}, final=bool(assets)):
            objects.setdefault("vocabulary", vocabulary)
        self.world: World = self.world_class()(
            settings.world, settings.part(RunSettings), IMITATION in settings.traits, **objects
        )
        factory = user_function("policy", settings.policy, policy) if settings.policy else None
        self.policy = self.world.make_policy(self.heads(), factory, settings.temperature)
        self.network = self.policy.network
        self._chosen_temperature = None
        if settings.validate_sampling:
            with keras.name_scope("validation"):
                self._chosen_temperature = keras.Variable(
                    settings.temperature, trainable=False, name="temperature"
                )
        self.extra_layers = self.make_extra_layers()
        layers = [self.network, *self.extra_layers]
        trained = [weight for layer in layers for weight in layer.trainable_weights]
        self.updater = Updater(trained, settings.part(OptimizerSettings))
        self.normalizers: dict[str, RunningMoments] = {**getattr(self.network, "normalizers", {})}
        # All that a worker computes with.
        self.acting_weights = [weight for layer in layers for weight in layer.weights]
        self.goal = self.world.goal
        self.tags = tuple(dict.fromkeys([rollouts.RETURN, rollouts.LENGTH, self.world.outcome]))
        shown = (self.world.outcome, rollouts.LENGTH)
        self.headlines = {tag.removeprefix("Episode ").lower(): tag for tag in shown}

    @property
    def scored_policy(self) -> Policy:
        """The policy at the temperature that was given, or else that validation has chosen."""
        if self._chosen_temperature is None or self.settings.evaluation_temperature is not None:
            return self.policy
        return self.policy.at(float(self._chosen_temperature.numpy()))

    def world_class(self) -> type[World]:
        return registry.world_class(self.settings.env)

    @abc.abstractmethod
    def heads(self) -> Sequence[str]:
        """Returns the heads that the algorithm needs of a network, as `networks.heads` has them."""

    def make_extra_layers(self) -> Sequence[keras.Layer]:
        """Returns built layers that learn with the policy, such as an auxiliary loss's head."""
        return ()

    def begin(self, state: WorkerState) -> WorkerState:
        """Fills in what the algorithm adds to a new worker's state."""
        return state

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        """Takes one worker's turn, under the rules of `Worker.collect`, if it steps a world."""
        raise NotImplementedError

    def assets(self) -> Mapping[str, bytes]:
        observations = self.world.observations
        return observations.vocabulary.as_assets() if observations.vocabulary else {}

    def suits_cpu(self) -> bool:
        """A small network without convolutions waits for Python's environments at every step."""
        shapes = [weight.shape for weight in self.network.trainable_weights]
        small = sum(map(math.prod, shapes)) < _SMALL_NETWORK and max(map(len, shapes)) <= 2
        return small and not self.world.steps_as_tensors

    def make_worker(self, index: int) -> Worker:
        return _Worker(self, index)

    def hand_over(self) -> None:
        self.published.hand_over()

    def using(self, weights: Sequence[tf.Tensor]) -> keras.StatelessScope:
        """Inside it, the network and the normalisers compute with these published weights."""
        return keras.StatelessScope(list(zip(self.acting_weights, weights, strict=True)))

    def moments(self, rollout: rollouts.Rollout, **others: tf.Tensor) -> dict[str, Moments]:
        """Returns each normaliser's moments, of an observation's leaf or of a `[T, B]` other."""
        moments = {}
        for name in self.normalizers:
            values = others[name] if name in others else rollout.observation[name]
            moments[name] = Moments.of_rollout(values, rollout.valid)
        return moments

    def absorb(self, moments: Mapping[str, Moments]) -> None:
        for of_process in self.peers.each(dict(moments)):
            for name, batch in of_process.items():
                self.normalizers[name].absorb(batch)

    def apply(self, gradient: Gradient, rate: tf.Tensor) -> None:
        self.updater.apply_finite(gradient.gradients, gradient.norm, rate)
        self.absorb(gradient.moments)
        self.policy.training.assign(gradient.statistics, self.peers)

    def episodes(self, table: tf.Tensor) -> Scalars:
        """Returns the scalars of the episodes that `rollouts.episode_table` counted."""
        table = table.numpy()
        env = self.world.env
        tags = self.tags + info.tags(env.info_names, taken=self.tags)
        return EpisodeScalars(env.tasks, tags, table[:, :-1], table[:, -1])

    def variables(self) -> list[keras.Variable]:
        """Leaves out dropout's seeds, which are a function of the step here."""
        return [*self.tracked.weights, *self.tracked.learning_state]

    def validate(self) -> Validation:
        """Scores greedy and sampled actions, as a greedy policy may be stuck in a loop or a
        deadlock.
        """
        episodes = self.settings.validation_episodes
        if not self._compares_temperatures:
            return self.world.validate(self.policy, episodes)
        results = {t: self.world.validate(self.policy.at(t), episodes) for t in (0.0, 1.0)}
        better = max(results, key=lambda temperature: results[temperature].score)
        assert self._chosen_temperature is not None
        self._chosen_temperature.assign(better)
        chosen = Scalars.of({"Validation Temperature": better})
        return dataclasses.replace(results[better], scalars=[*results[better].scalars, chosen])

    def validation_rules(self) -> str:
        own = ["--validate_sampling"] * self._compares_temperatures
        return " ".join([*self.world.validation_rules(), *own])

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        return self.world.evaluate(self.scored_policy, episodes)

    def film(self, episodes: int, videos: Path) -> None:
        self.world.film(self.scored_policy, episodes, videos)

    def evaluation_conditions(self, episodes: int) -> dict[str, Any]:
        return {"episodes": episodes, "temperature": self.scored_policy.temperature}

    def show(self, episodes: int) -> None:
        self.world.show(self.scored_policy, episodes)

    def served(self) -> Served:
        actions = self.world.actions
        facts: dict[str, Any] = {**actions.describe(), "shape": actions.space.shape}
        if self.settings.validate_sampling:
            facts |= {"temperature": self.scored_policy.temperature}
        if self.policy.squashed:
            facts |= {"squashed": True}
        return self.world.served(self.policy, facts)

    def identity(self) -> Mapping[str, str]:
        return self.world.identity()

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str]
    ) -> Mapping[str, np.ndarray]:
        return self.world.adapt_weights(weights, identity, self.network)

    def import_weights(self, weights: Weights) -> Mapping[str, np.ndarray]:
        return self.world.import_weights(weights, self.network) or super().import_weights(weights)

    def worker_identity(self) -> str:
        return self.world.worker_identity() + " --overlap" * self.overlaps

    def example_inputs(self) -> Any:
        return self.policy.example_inputs

    @property
    def _compares_temperatures(self) -> bool:
        free = self.settings.validate_sampling and self.settings.evaluation_temperature is None
        return free and bool(self.world.actions.sizes)


def with_terms(
    figures: Mapping[str, tf.Tensor], terms: Mapping[str, Term], shares: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Adds each term's mean under these `shares` to the figures, and at its weight to `Loss`."""
    means = {name: tf.reduce_sum(shares * term.values) for name, term in terms.items()}
    weighted = [term.weight * means[name] for name, term in terms.items() if _counts(term)]
    if "Loss" in figures:
        weighted.append(figures["Loss"])
    return {**figures, **means, "Loss": tf.add_n(weighted)}


def with_layer_losses(figures: Mapping[str, tf.Tensor], run: TrainingPass) -> dict[str, tf.Tensor]:
    """Adds the regularisers and `add_loss` of a user's layers, if that pass had any."""
    if (loss := run.loss) is None:
        return dict(figures)
    return {**figures, "Layer Losses": loss, "Loss": figures["Loss"] + loss}


def _counts(term: Term) -> bool:
    """A term of weight 0 is only logged, and costs no gradient."""
    return tf.is_tensor(term.weight) or term.weight != 0


class _Worker(Worker):
    """Episodes that a checkpoint cannot bring back stay with the worker, and out of its state."""

    def __init__(self, trainer: WorldTrainer, index: int) -> None:
        self._trainer = trainer
        self._index = index
        self._env = trainer.world.env
        self._stream = Stream(trainer.settings.seed, index)
        self.tasks = self._env.tasks

    def initial_state(self, step: int) -> WorkerState:
        trainer = self._trainer
        batch = self._trainer.world.batch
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
        own = info.scalars(self._env.take_info(self._index), self.tasks, self._trainer.tags)
        return Collected(result.steps, result.experience, state, [*result.scalars, *own])

    def call_environments(self, method: str, /, *args: Any, **kwargs: Any) -> None:
        self._env.call(self._index, method, *args, **kwargs)

    def close(self) -> None:
        self._trainer.world.close(self._index)

    def _savable(self, state: WorkerState) -> WorkerState:
        if self._env.can_be_saved:
            return state
        self._whole = state
        return WorkerState(aggregate=state.aggregate)
