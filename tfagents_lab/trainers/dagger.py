"""DAgger (Ross, Gordon and Bagnell, 2011): act, let an expert label what was seen, fit that."""

import functools
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.acting.rollouts import LENGTH, LOSS, SIMILARITY
from tfagents_lab.config.trainers.dagger import DaggerSettings
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.networks.heads import POLICY
from tfagents_lab.networks.training_mode import Statistics
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base import experts
from tfagents_lab.trainers.base.acting import (
    Gradient,
    WorkerState,
    WorldTrainer,
    with_layer_losses,
    with_terms,
)
from tfagents_lab.trainers.base.aggregate import Aggregate

_log = logging.getLogger(__name__)


def expert_share(diffidence: float, step: int) -> float:
    """Returns the chance that the expert acts, k / (k + exp(step / k)), without overflow."""
    if not diffidence:
        return 0.0
    odds = diffidence * math.exp(-step / diffidence)
    return odds / (odds + 1)


class _Stretches(NamedTuple):
    """Labelled rollouts, `[B, T, ...]`, which a network with memory learns from whole."""

    observation: Any
    advice: Advice
    forget: tf.Tensor
    valid: tf.Tensor
    memory: tf.Tensor  # [B, ...] as each began.


class Dagger(WorldTrainer):
    settings_class = DaggerSettings
    settings: DaggerSettings

    def __init__(
        self, settings: DaggerSettings, expert_function: Any = None, **objects: Any
    ) -> None:
        super().__init__(settings, **objects)
        self.tags = (LENGTH, SIMILARITY, LOSS, self.world.outcome)
        self.headlines = {**self.headlines, "expert's share": "Expert Share"}
        share = expert_share(settings.diffidence, settings.steps)
        if share > 0.01 and not settings.episodes:
            _log.warning(
                "The expert will still take %.0f%% of the actions when training ends, so the "
                "scores in training are largely its own. Lower --diffidence, or raise --steps.",
                100 * share,
            )
        self._choose_expert = functools.partial(
            experts.choose,
            self.world,
            self.policy,
            settings.expert_function,
            settings.expert_run,
            expert_function=expert_function,
            objects=objects,
        )
        self._figures: tuple[str, ...] = ()  # Their names, once `_cycle` has been traced.
        self._cycle = Compiled(self._take_gradient)
        self._apply = Compiled(self.apply)

    def heads(self) -> Sequence[str]:
        return (POLICY,)

    def loss(
        self, advice: Advice, outputs: Outputs, shares: tf.Tensor, entropy_weight: tf.Tensor
    ) -> Outputs:
        """Returns the `Loss` and its terms. A sum under `shares` is the mean over the samples."""
        distribution = self.policy.distribution
        losses = distribution.imitation_loss(outputs, advice.policy)
        if self.settings.entropy_weight:
            losses -= entropy_weight * distribution.entropy(outputs)
        terms = self.policy.auxiliary_losses.of_outputs(outputs, advice)
        return with_terms({"Loss": tf.reduce_sum(shares * losses)}, terms, shares)

    def prepare(self) -> None:
        self._expert = self._choose_expert()
        self._advise = Compiled(self._expert.advise)

    def begin(self, state: WorkerState) -> WorkerState:
        size = self.settings.aggregate_size
        batch = self.world.batch
        observation = self.world.env.observe(state.env)
        memory = self._expert.blank_memory(batch)
        sample: Any = observation, self._advise(observation, memory)[0]
        length = self.settings.rollout_steps
        own = self.policy.blank_memory(batch)
        capacity = max(size, batch * length) if size else 0
        if self.policy.memory_size:
            flag = tf.zeros([batch], tf.bool)
            steps = tf.nest.map_structure(
                lambda x: tf.stack([x] * length, 1), (*sample, flag, flag)
            )
            sample = _Stretches._make([*steps, own])
            capacity = capacity // length
        aggregate = Aggregate.empty(sample, capacity)
        return state._replace(memory=memory, learner_memory=own, aggregate=aggregate)

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        share = expert_share(self.settings.diffidence, step)
        coefficients = tf.constant(
            [share, self.settings.entropy_weight_at(step, self.final_step)], tf.float32
        )
        state, gradient, table, figures = self._cycle(state, seed, coefficients)
        *values, steps = figures.numpy().tolist()
        named = dict(zip(self._figures, values, strict=True))
        require_finite(named["Loss"], named["Gradient Norm"])
        scalars = Scalars.of(named | {"Expert Share": share})
        return Collected(int(steps), gradient, state, [self.episodes(table), scalars])

    def learn(self, experiences: Sequence[Gradient], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        for gradient in experiences:
            self._apply(gradient, tf.constant(rate, tf.float32))
        return [Scalars.of({"Learning Rate": rate})]

    def _take_gradient(
        self, state: WorkerState, seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[Any, ...]:
        """Rolls out, aggregates the labelled steps, and takes the gradient on a draw from them."""
        env = self.world.env
        distribution = self.policy.distribution
        draws = Draws(seed)
        share, entropy_weight = tf.unstack(coefficients)

        def act(observation: Any, memories: Any, noises: Any) -> tuple[tf.Tensor, Any, Any]:
            noise, obey = noises
            outputs, learnt = self.policy.step(env.inputs(observation), memories[0])
            advice, memory = self._expert.advise(observation, memories[1])
            own = distribution.sample(outputs, noise)
            told = distribution.follow(advice.policy, noise)
            return nests.select(obey, told, own), (learnt, memory), (outputs, advice)

        shape = [self.settings.rollout_steps, self.world.batch]
        noise = distribution.noise(draws.uniform([*shape, distribution.size]))
        memories = state.learner_memory, state.memory
        env_state, (learnt, memory), rollout = rollouts.roll_out(
            env, state.env, memories, act, (noise, draws.uniform(shape) < share), draws
        )
        outputs, advice = rollout.extras
        labelled = self._labelled(rollout, advice, state.learner_memory)
        aggregate, samples = self._draw(state.aggregate, labelled, draws)

        with tf.GradientTape() as tape:
            figures, statistics = self._losses(samples, rollout, seed, entropy_weight)
        gradients = self.updater.gradients(tape, figures["Loss"])
        figures["Gradient Norm"] = norm = self.updater.norm(gradients)
        self._figures = tuple(figures)
        gradient = Gradient(gradients, norm, self.moments(rollout), statistics)
        per_step = {
            SIMILARITY: distribution.similarity(outputs, advice.policy),
            LOSS: distribution.imitation_loss(outputs, advice.policy),
        }
        table, episode = rollouts.episode_table(
            rollout, self.tags, len(env.tasks), state.episode, per_step
        )
        state = WorkerState(env_state, episode, memory, aggregate=aggregate, learner_memory=learnt)
        return state, gradient, table, tf.stack([*figures.values(), rollout.steps])

    def _labelled(self, rollout: rollouts.Rollout, advice: Advice, memory: Any) -> Any:
        """Returns samples: `[T * B]` pairs of observation and advice, or `[B]` stretches."""
        if self.policy.memory_size:
            steps = nests.swap_axes((rollout.observation, advice, rollout.forget, rollout.valid))
            return _Stretches._make([*steps, memory])
        pairs = nests.merge_time((rollout.observation, advice))
        if self.world.env.has_reset_steps:  # Other steps take their place.
            return nests.gather(pairs, rollout.valid_rows())
        return pairs

    def _draw(self, aggregate: Aggregate, samples: Any, draws: Draws) -> tuple[Aggregate, Any]:
        """Returns the data set with these samples added, and as many to learn from."""
        count = tf.nest.flatten(samples)[0].shape[0]
        if self.settings.aggregate_size:
            aggregate = aggregate.add(samples)
            samples = aggregate.sample(draws.uniform([count]))
        uniform = draws.uniform([count])
        if isinstance(samples, _Stretches):
            return aggregate, samples
        observation, advice = samples
        return aggregate, self.world.augment(observation, advice, uniform)

    def _losses(
        self, samples: Any, rollout: rollouts.Rollout, seed: tf.Tensor, entropy_weight: tf.Tensor
    ) -> tuple[Outputs, Statistics]:
        """Runs the network on the samples in training mode, and returns all terms of its loss."""
        inputs = self.world.env.inputs
        summing = self.settings.loss_reduction == "sum"
        with self.policy.training.begin(seed).entered() as run:
            if isinstance(samples, _Stretches):
                observation, advice, forget, valid = nests.swap_axes(samples[:-1])
                seen = inputs(nests.merge_time(observation))
                outputs = self.policy.unroll(seen, samples.memory, forget)
                counted = tf.cast(valid, tf.float32)
            else:
                observation, advice = samples
                outputs = self.network(inputs(observation))
                counted = tf.ones(advice.policy.shape[:1])
        shares = counted if summing else counted / counted.shape.num_elements()
        figures = with_layer_losses(self.loss(advice, outputs, shares, entropy_weight), run)

        first = rollout.observation, rollout.action, rollout.next_observation
        before, action, after = nests.gather(first, 0)
        terms = self.policy.auxiliary_losses.of_transitions(inputs(before), action, inputs(after))
        share = 1.0 if summing else 1 / self.world.batch
        return with_terms(figures, terms, tf.constant(share)), run.statistics
