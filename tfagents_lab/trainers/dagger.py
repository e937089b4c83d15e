"""DAgger (Ross, Gordon and Bagnell, 2011): act, let an expert label what was seen, fit that."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab import nests
from tfagents_lab.config.dagger import DaggerSettings
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import RunError
from tfagents_lab.losses import imitation
from tfagents_lab.losses.entropy import categorical_entropy
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import (
    Collected,
    Evaluation,
    Scalars,
    Trainer,
    Validation,
    Worker,
)
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.trainers import rollouts
from tfagents_lab.trainers.aggregate import Aggregate
from tfagents_lab.trainers.navigation import NavigationWorld

_log = logging.getLogger(__name__)

EPISODE_TAGS = ("Episode Length", "Episode Pi Similarity", "Episode Loss", "Episode Success")


class _State(NamedTuple):
    env: Any
    episode: tf.Tensor  # [B, 3] the length, similarity and loss so far of episodes under way.
    aggregate: Aggregate


class _Experience(NamedTuple):
    gradients: list[tf.Tensor | None]
    loss: float


def expert_share(diffidence: float, step: int) -> float:
    """k / (k + exp(step / k)), the chance that the expert acts, in a form that cannot overflow."""
    if not diffidence:
        return 0.0
    odds = diffidence * math.exp(-step / diffidence)
    return odds / (odds + 1)


class Dagger(Trainer):
    settings_class = DaggerSettings
    headlines: ClassVar = {
        "success": "Episode Success",
        "length": "Episode Length",
        "expert's share": "Expert Share",
    }
    settings: DaggerSettings

    def __init__(self, settings: DaggerSettings) -> None:
        super().__init__(settings)
        self.world = NavigationWorld(settings, every_goal=settings.encourage_symmetry)
        self.network = self.world.network
        self.updater = Updater(self.network.trainable_weights, settings)
        if (share := expert_share(settings.diffidence, settings.steps)) > 0.01:
            _log.warning(
                "The expert will still take %.0f%% of the actions when training ends, so the "
                "scores in training are largely its own. Lower --diffidence, or raise --steps.",
                100 * share,
            )
        self.batch = max(settings.envs_per_worker, len(self.world.atlas.scenes))
        self.cycle = Compiled(self._cycle)
        self._apply = Compiled(self.updater.apply)

    def make_worker(self, index: int) -> Worker:
        return _Worker(self, index)

    def learn(self, experiences: Sequence[_Experience], step: int) -> list[Scalars]:
        rate, scalars = self.updater.learning_rate(step, self.settings.steps), []
        for gradients, loss in experiences:
            norm = float(self._apply(gradients, tf.constant(rate, tf.float32)))
            scalars.append(Scalars.of({"Loss": loss, "Gradient Norm": norm, "Learning Rate": rate}))
        return scalars

    def _cycle(self, state: _State, seed: tf.Tensor, coefficients: tf.Tensor) -> tuple[Any, ...]:
        """One worker's turn: roll out, aggregate, and take the gradient on a draw from the data."""
        settings, env, draws = self.settings, self.world.env, Draws(seed)
        share, entropy_weight = tf.unstack(coefficients)

        def act(observation: Any, noise: tf.Tensor) -> tuple[tf.Tensor, Any]:
            logits = self.network(env.inputs(observation))["logits"]
            advice = env.advise(observation)
            # Following the expert with probability `share` is sampling from this mixture.
            mixture = share * advice.policy + (1 - share) * tf.nn.softmax(logits)
            return _sample(mixture, noise), (logits, advice)

        noise = draws.uniform([settings.rollout_steps, self.batch])
        env_state, rollout = rollouts.unroll(env, state.env, act, noise, draws)
        logits, advice = rollout.extras

        samples, aggregate = nests.merge_time((rollout.observation, advice)), state.aggregate
        count = settings.rollout_steps * self.batch
        if settings.aggregate_size:
            aggregate = aggregate.add(samples)
            samples = aggregate.sample(draws.uniform([count]))
        if settings.encourage_symmetry:
            # The way back is not the way there reversed in its first step, so ask the expert anew.
            swapped = env.swap(samples[0], draws.uniform([count]) < 0.5)
            samples = swapped, env.advise(swapped)

        with tf.GradientTape() as tape:
            loss = self._loss(samples, entropy_weight) + self._move_loss(rollout)
        gradients = tape.gradient(loss, self.updater.weights)

        per_step = [
            tf.ones_like(rollout.reward),
            imitation.similarity(logits, advice.policy),
            imitation.cross_entropy(logits, advice.policy),
        ]
        totals, episode = rollouts.episode_totals(
            tf.stack(per_step, -1), rollout.ended, state.episode
        )
        length, similarity, episode_loss = tf.unstack(totals, axis=-1)
        figures = [
            length,
            similarity / length,
            episode_loss,
            tf.cast(rollout.terminated, tf.float32),
        ]
        table = rollouts.by_task(tf.stack(figures, -1), rollout, len(env.tasks))
        health = tf.stack([loss, tf.linalg.global_norm([g for g in gradients if g is not None])])
        return _State(env_state, episode, aggregate), gradients, table, health

    def _loss(self, samples: tuple[Any, Advice], entropy_weight: tf.Tensor) -> tf.Tensor:
        observation, advice = samples
        outputs = self.network(self.world.env.inputs(observation))
        losses = imitation.cross_entropy(outputs["logits"], advice.policy)
        if self.settings.entropy_weight:
            losses -= entropy_weight * categorical_entropy(outputs["logits"])
        if "distance" in outputs:
            error = imitation.distance_error(outputs["distance"], advice.distance)
            losses += self.settings.distance_weight * error
        return self._reduce(losses)

    def _move_loss(self, rollout: rollouts.Rollout) -> tf.Tensor | float:
        """For a network that predicts its moves: its error on each environment's first step."""
        if not hasattr(self.network, "move_error"):
            return 0.0
        inputs = self.world.env.inputs
        before, action, after = nests.gather(
            (rollout.observation, rollout.action, rollout.next_observation), 0
        )
        errors = self.network.move_error(inputs(before), action, inputs(after))
        return self.settings.move_weight * self._reduce(errors)

    def _reduce(self, losses: tf.Tensor) -> tf.Tensor:
        return (tf.reduce_sum if self.settings.loss_reduction == "sum" else tf.reduce_mean)(losses)

    def validate(self) -> Validation:
        tasks, walks = self.world.validation_walks(self.settings.validation_episodes, _measure)
        similarity, loss = walks.measured.T
        figures = np.stack([walks.length, similarity / walks.length, loss, walks.success], axis=-1)
        means = figures.reshape(-1, self.settings.validation_episodes, len(EPISODE_TAGS)).mean(
            axis=1
        )
        scalars = [Scalars(tasks, EPISODE_TAGS, means, np.ones(len(tasks)))] if tasks else []
        return Validation(float(walks.spl.mean()), scalars)

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        return self.world.evaluate(episodes, videos)

    def variables(self) -> list[keras.Variable]:
        return [*self.world.variables, *self.updater.variables]

    def identity(self) -> Mapping[str, str]:
        return self.world.identity()

    def example_inputs(self) -> Any:
        return self.world.example_inputs


class _Worker(Worker):
    def __init__(self, trainer: Dagger, index: int) -> None:
        self._trainer, self._settings, self._env = trainer, trainer.settings, trainer.world.env
        self._stream = Stream(self._settings.seed, index)
        self._first_episodes = Stream(self._settings.seed, index, purpose=1)
        self._steps = trainer.batch * self._settings.rollout_steps
        self.tasks = self._env.tasks

    def initial_state(self, step: int) -> _State:
        env, batch, size = self._env, self._trainer.batch, self._settings.aggregate_size
        state = env.reset(Draws(self._first_episodes.seed(step)).uniform([batch, env.noise_size]))
        sample = env.observe(state), env.advise(env.observe(state))
        aggregate = Aggregate.empty(sample, max(size, self._steps) if size else 0)
        return _State(state, tf.zeros([batch, 3]), aggregate)

    def collect(self, state: _State, step: int) -> Collected:
        settings = self._settings
        share = expert_share(settings.diffidence, step)
        entropy_weight = settings.entropy_weight * settings.entropy_schedule(step, settings.steps)
        state, gradients, table, health = self._trainer.cycle(
            state, self._stream.seed(step), tf.constant([share, entropy_weight], tf.float32)
        )
        (loss, norm), table = health.numpy(), table.numpy()
        if not math.isfinite(loss + norm):
            raise RunError(
                f"the loss ({loss}) or its gradient (of norm {norm}) is not finite, and was not "
                "applied. Try a lower --learning_rate, from an earlier checkpoint."
            )
        scalars = [
            Scalars(self._env.tasks, EPISODE_TAGS, table[:, :-1], table[:, -1]),
            Scalars.of({"Expert Share": share}),
        ]
        return Collected(self._steps, _Experience(gradients, loss), state, scalars)


def _sample(probabilities: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """`[B]` actions from `[B, A]` weights. One of weight 0 is drawn only if all are."""
    cumulative = tf.cumsum(probabilities, axis=1)
    passed = cumulative[:, :-1] <= uniform[:, None] * cumulative[:, -1:]
    return tf.reduce_sum(tf.cast(passed, tf.int32), axis=1)


_measure_tensors = Compiled(
    lambda *pair: tf.stack([imitation.similarity(*pair), imitation.cross_entropy(*pair)], axis=-1),
    any_batch_size=True,
)


def _measure(logits: np.ndarray, expert: np.ndarray) -> np.ndarray:
    return _measure_tensors(tf.constant(logits), tf.constant(expert)).numpy()
