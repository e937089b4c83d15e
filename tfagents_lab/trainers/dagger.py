"""DAgger (Ross, Gordon and Bagnell, 2011): act, let an expert label what was seen, fit that."""

import functools
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.rollouts import LENGTH, LOSS, RECONSTRUCTION_LOSS, SIMILARITY
from tfagents_lab.config.trainers.dagger import DaggerSettings
from tfagents_lab.envs.navigation.tensor_env import NavigationEnv
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.losses import imitation
from tfagents_lab.networks.gated_attention import RECONSTRUCTION_ERROR
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base import experts
from tfagents_lab.trainers.base.acting import Gradient, WorkerState, WorldTrainer, make_world
from tfagents_lab.trainers.base.aggregate import Aggregate

_log = logging.getLogger(__name__)


def expert_share(diffidence: float, step: int) -> float:
    """k / (k + exp(step / k)), the chance that the expert acts, in a form that cannot overflow."""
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

    def __init__(self, settings: DaggerSettings, expert_function: Any = None, **parts: Any) -> None:
        super().__init__(settings, make_world(settings, critic=False, **parts))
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
        sample: Any = observation, self._advise(observation, memory)[0]
        length, own = self.settings.rollout_steps, self.policy.blank_memory(batch)
        capacity = max(size, batch * length) if size else 0
        if self.policy.memory_size:
            flag = tf.zeros([batch], tf.bool)
            steps = tf.nest.map_structure(
                lambda x: tf.stack([x] * length, 1), (*sample, flag, flag)
            )
            sample, capacity = _Stretches._make([*steps, own]), capacity // length
        aggregate = Aggregate.empty(sample, capacity)
        return state._replace(memory=memory, learner_memory=own, aggregate=aggregate)

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        share = expert_share(self.settings.diffidence, step)
        coefficients = tf.constant(
            [share, self.settings.entropy_weight_at(step, self.final_step)], tf.float32
        )
        state, gradient, table, figures = self._cycle(state, seed, coefficients)
        loss, norm, steps, *rebuilt = figures.numpy().tolist()
        require_finite(loss, norm)
        named = {"Loss": loss, "Gradient Norm": norm, "Expert Share": share}
        scalars = Scalars.of(named | ({RECONSTRUCTION_LOSS: rebuilt[0]} if rebuilt else {}))
        return Collected(int(steps), gradient, state, [self.episodes(table), scalars])

    def learn(self, experiences: Sequence[Gradient], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        for gradient in experiences:
            self._apply(gradient, tf.constant(rate, tf.float32))
        return [Scalars.of({"Learning Rate": rate})]

    def _take_gradient(
        self, state: WorkerState, seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[Any, ...]:
        """One worker's turn: roll out, aggregate, and take the gradient on a draw from the data."""
        env, distribution, draws = self.world.env, self.policy.distribution, Draws(seed)
        share, entropy_weight = tf.unstack(coefficients)

        def act(observation: Any, memories: Any, noises: Any) -> tuple[tf.Tensor, Any, Any]:
            noise, obey = noises
            outputs, learnt = self.policy.step(env.inputs(observation), memories[0])
            advice, memory = self._expert.advise(observation, memories[1])
            own, told = (
                distribution.sample(outputs, noise),
                distribution.follow(advice.policy, noise),
            )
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
            loss, rebuilt = self._loss(samples, entropy_weight)
            loss += self._move_loss(rollout)
        gradients = self.updater.gradients(tape, loss)
        gradient = Gradient(gradients, self.updater.norm(gradients), self.moments(rollout))

        per_step = {
            SIMILARITY: distribution.similarity(outputs, advice.policy),
            LOSS: distribution.imitation_loss(outputs, advice.policy),
        }
        table, episode = rollouts.episode_table(
            rollout, self.tags, len(env.tasks), state.episode, per_step
        )
        state = WorkerState(env_state, episode, memory, aggregate=aggregate, learner_memory=learnt)
        return state, gradient, table, tf.stack([loss, gradient.norm, rollout.steps, *rebuilt])

    def _labelled(self, rollout: rollouts.Rollout, advice: Advice, memory: Any) -> Any:
        """Samples: `[T * B]` pairs of observation and advice, or `[B]` stretches."""
        if self.policy.memory_size:
            steps = nests.swap_axes((rollout.observation, advice, rollout.forget, rollout.valid))
            return _Stretches._make([*steps, memory])
        pairs = nests.merge_time((rollout.observation, advice))
        if self.settings.vectorization == "native":  # Other steps take the place of its resets.
            return nests.gather(pairs, rollout.valid_rows())
        return pairs

    def _draw(self, aggregate: Aggregate, samples: Any, draws: Draws) -> tuple[Aggregate, Any]:
        """The data set with these samples added, and as many to learn from."""
        env, count = self.world.env, tf.nest.flatten(samples)[0].shape[0]
        if self.settings.aggregate_size:
            aggregate = aggregate.add(samples)
            samples = aggregate.sample(draws.uniform([count]))
        if self.settings.encourage_symmetry:
            assert isinstance(env, NavigationEnv)
            # The way back is not the way there reversed in its first step, so ask the expert anew.
            swapped = env.swap(samples[0], draws.uniform([count]) < 0.5)
            samples = swapped, env.advise(swapped)
        return aggregate, samples

    def _loss(self, samples: Any, entropy_weight: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Also the mean error of the auto-encoder, if there is one."""
        inputs, distribution, valid = self.world.env.inputs, self.policy.distribution, None
        if isinstance(samples, _Stretches):
            observation, advice, forget, valid = nests.swap_axes(samples[:-1])
            outputs = self.policy.unroll(
                inputs(nests.merge_time(observation)), samples.memory, forget
            )
        else:
            observation, advice = samples
            outputs = self.network(inputs(observation))
        losses = distribution.imitation_loss(outputs, advice.policy)
        if self.settings.entropy_weight:
            losses -= entropy_weight * distribution.entropy(outputs)
        if "distance" in outputs:
            error = imitation.distance_error(outputs["distance"], advice.distance)
            losses += self.settings.distance_weight * error
        rebuilt = []
        if self.settings.auto_encoder:
            rebuilt = [tf.reduce_mean(outputs[RECONSTRUCTION_ERROR])]
            losses += self.settings.reconstruction_weight * outputs[RECONSTRUCTION_ERROR]
        return self._reduce(losses if valid is None else tf.where(valid, losses, 0.0)), rebuilt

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
