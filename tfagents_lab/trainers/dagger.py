"""DAgger (Ross, Gordon and Bagnell, 2011): act, let an expert label what was seen, fit that."""

import functools
import logging
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfagents_lab import nests
from tfagents_lab.config.dagger import DaggerSettings
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.losses import imitation
from tfagents_lab.optim.updater import global_norm
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers import experts, rollouts
from tfagents_lab.trainers.acting import (
    Gradient,
    WorkerState,
    WorldTrainer,
    make_world,
    require_finite,
)
from tfagents_lab.trainers.aggregate import Aggregate
from tfagents_lab.trainers.rollouts import LENGTH, LOSS, SIMILARITY

_log = logging.getLogger(__name__)


def expert_share(diffidence: float, step: int) -> float:
    """k / (k + exp(step / k)), the chance that the expert acts, in a form that cannot overflow."""
    if not diffidence:
        return 0.0
    odds = diffidence * math.exp(-step / diffidence)
    return odds / (odds + 1)


class Dagger(WorldTrainer):
    settings_class = DaggerSettings
    settings: DaggerSettings

    def __init__(self, settings: DaggerSettings, expert_function: Any = None, **parts: Any) -> None:
        super().__init__(settings, make_world(settings, critic=False, **parts))
        self.tags = (LENGTH, SIMILARITY, LOSS, self.world.outcome)
        self.headlines = {**self.headlines, "expert's share": "Expert Share"}
        if (share := expert_share(settings.diffidence, settings.steps)) > 0.01:
            _log.warning(
                "The expert will still take %.0f%% of the actions when training ends, so the "
                "scores in training are largely its own. Lower --diffidence, or raise --steps.",
                100 * share,
            )
        self._choose_expert = functools.partial(
            experts.choose, settings, self.world, expert_function, **parts
        )
        self._cycle = Compiled(self._take_gradient)
        self._apply = Compiled(self.apply)

    def prepare(self) -> None:
        self._expert = self._choose_expert()
        self._advise = Compiled(self._expert.advise)

    def begin(self, state: WorkerState) -> WorkerState:
        size, batch = self.settings.aggregate_size, self.world.batch
        observation, memory = self.world.env.observe(state.env), self._expert.blank_memory(batch)
        sample = observation, self._advise(observation, memory)[0]
        capacity = max(size, batch * self.settings.rollout_steps) if size else 0
        return state._replace(memory=memory, aggregate=Aggregate.empty(sample, capacity))

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        share = expert_share(self.settings.diffidence, step)
        coefficients = tf.constant([share, self.settings.entropy_weight_at(step)], tf.float32)
        state, gradient, table, figures = self._cycle(state, seed, coefficients)
        loss, norm, steps = figures.numpy().tolist()
        require_finite(loss, norm)
        scalars = Scalars.of({"Loss": loss, "Gradient Norm": norm, "Expert Share": share})
        return Collected(int(steps), gradient, state, [self.episodes(table), scalars])

    def learn(self, experiences: Sequence[Gradient], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.settings.steps)
        for gradient in experiences:
            self._apply(gradient, tf.constant(rate, tf.float32))
        return [Scalars.of({"Learning Rate": rate})]

    def _take_gradient(
        self, state: WorkerState, seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[Any, ...]:
        """One worker's turn: roll out, aggregate, and take the gradient on a draw from the data."""
        env, distribution, draws = self.world.env, self.policy.distribution, Draws(seed)
        share, entropy_weight = tf.unstack(coefficients)

        def act(observation: Any, memory: Any, noises: Any) -> tuple[tf.Tensor, Any, Any]:
            noise, obey = noises
            outputs = self.network(env.inputs(observation))
            advice, memory = self._expert.advise(observation, memory)
            own, told = (
                distribution.sample(outputs, noise),
                distribution.follow(advice.policy, noise),
            )
            return nests.select(obey, told, own), memory, (outputs, advice)

        shape = [self.settings.rollout_steps, self.world.batch]
        noise = distribution.noise(draws.uniform([*shape, distribution.size]))
        env_state, memory, rollout = rollouts.unroll(
            env, state.env, state.memory, act, (noise, draws.uniform(shape) < share), draws
        )
        outputs, advice = rollout.extras
        labelled = nests.merge_time((rollout.observation, advice))
        if self.settings.vectorization == "native":  # Other steps take the place of its resets.
            labelled = nests.gather(labelled, rollout.valid_rows())
        aggregate, samples = self._draw(state.aggregate, labelled, draws)

        with tf.GradientTape() as tape:
            loss = self._loss(samples, entropy_weight) + self._move_loss(rollout)
        gradients = tape.gradient(loss, self.updater.weights)
        gradient = Gradient(gradients, global_norm(gradients), self.moments(rollout))

        per_step = {
            SIMILARITY: distribution.similarity(outputs, advice.policy),
            LOSS: distribution.imitation_loss(outputs, advice.policy),
        }
        table, episode = rollouts.episode_table(
            rollout, self.tags, len(env.tasks), state.episode, per_step
        )
        state = WorkerState(env_state, episode, memory, aggregate=aggregate)
        return state, gradient, table, tf.stack([loss, gradient.norm, rollout.steps])

    def _draw(self, aggregate: Aggregate, samples: Any, draws: Draws) -> tuple[Aggregate, Any]:
        """The data set with these `[T * B]` samples added, and as many to learn from."""
        env, count = self.world.env, self.settings.rollout_steps * self.world.batch
        if self.settings.aggregate_size:
            aggregate = aggregate.add(samples)
            samples = aggregate.sample(draws.uniform([count]))
        if self.settings.encourage_symmetry:
            assert isinstance(env, NavigationEnv)
            # The way back is not the way there reversed in its first step, so ask the expert anew.
            swapped = env.swap(samples[0], draws.uniform([count]) < 0.5)
            samples = swapped, env.advise(swapped)
        return aggregate, samples

    def _loss(self, samples: tuple[Any, Advice], entropy_weight: tf.Tensor) -> tf.Tensor:
        (observation, advice), distribution = samples, self.policy.distribution
        outputs = self.network(self.world.env.inputs(observation))
        losses = distribution.imitation_loss(outputs, advice.policy)
        if self.settings.entropy_weight:
            losses -= entropy_weight * distribution.entropy(outputs)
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
