"""DAgger (Ross, Gordon and Bagnell, 2011): act, let an expert label what was seen, fit that."""

import dataclasses
import functools
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.experts import LiveExpert, Question
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.acting.rollouts import LENGTH, LOSS, SIMILARITY
from tfagents_lab.config.trainers.imitation import DaggerSettings
from tfagents_lab.demonstrations import sources
from tfagents_lab.demonstrations.store import Demonstrations, Drawn
from tfagents_lab.envs.host.advice import FAILED_KEY
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.networks.heads import FEATURES
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Evaluation, Scalars
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base import doubt, experts
from tfagents_lab.trainers.base.acting import Gradient, WorkerState, with_terms
from tfagents_lab.trainers.base.aggregate import Aggregate
from tfagents_lab.trainers.base.imitation import ImitationTrainer, Labelled, Lessons, generator

_log = logging.getLogger(__name__)

_AUDITED = 0.05  # The share of steps that is labelled though the learner is sure: it may be wrong.
_LABELS = "Labels Asked"


def expert_share(diffidence: float, step: int) -> float:
    """Returns the chance that the expert acts, k / (k + exp(step / k)), without overflow."""
    if not diffidence:
        return 0.0
    odds = diffidence * math.exp(-step / diffidence)
    return odds / (odds + 1)


class _Experience(NamedTuple):
    learning: Gradient | Lessons  # The gradient of a lone update, which the worker can take.
    asked: int  # Labels.


class Dagger(ImitationTrainer):
    """`expert` and `expert_function` are what was passed to the Python API, if anything."""

    settings_class = DaggerSettings
    settings: DaggerSettings

    def __init__(
        self,
        settings: DaggerSettings,
        expert_function: Any = None,
        expert: Any = None,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        **objects: Any,
    ) -> None:
        if settings.expert_run and not (assets or source_assets):  # Both read the same tokens.
            source_assets = loading.read_assets(RunFolder(settings.expert_run))
        super().__init__(settings, assets=assets, source_assets=source_assets, **objects)
        self.tags = (LENGTH, SIMILARITY, LOSS, self.world.outcome)
        own = {"expert's share": "Expert Share", "expert failed": FAILED_KEY}
        self.headlines = {**self.headlines, **own}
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
            settings,
            expert=expert,
            expert_function=expert_function,
            objects=objects,
        )
        self._labels = None  # Without a count of their own, there are as many as steps.
        if settings.ask_above:
            self._labels = keras.Variable(0, dtype="int64", trainable=False, name="labels_asked")
            self.headlines = {**self.headlines, "labels": _LABELS}
        # One step or sequence is a row of a batch.
        self._length = settings.rollout_steps if self.policy.memory_size else 1
        steps = settings.batch_size or self.world.batch * settings.rollout_steps
        rows = max(1 + bool(settings.demonstrations), steps // self._length)
        shown = round(rows * settings.demonstration_share) if settings.demonstrations else 0
        self._demonstrated_rows = min(max(shown, bool(settings.demonstrations)), rows - 1)
        self._own_rows = rows - self._demonstrated_rows
        self._figures: tuple[str, ...] = ()  # Their names, once `_cycle` has been traced.
        self._cycle = Compiled(self._roll_out_and_draw)
        self._apply = Compiled(self.apply)

    def make_extra_layers(self) -> Sequence[keras.Layer]:
        needed = self.settings.ask_above and self.world.actions.dimensions
        self._estimator = doubt.ErrorEstimator(self.policy) if needed else None
        return [self._estimator] if self._estimator else []

    def inputs(self, observation: Any) -> Any:
        return self.world.env.inputs(observation)

    def loss(
        self, advice: Advice, outputs: Outputs, shares: tf.Tensor, entropy_weight: tf.Tensor
    ) -> Outputs:
        figures = super().loss(advice, outputs, shares, entropy_weight)
        if not self._estimator:
            return figures
        term = self._estimator.term(outputs, advice.policy)
        return with_terms(figures, {"Estimator Loss": term}, shares)

    def prepare(self) -> None:
        self._expert = self._choose_expert()
        self._answer = Compiled(self._expert.answer)
        self._demonstrations = None
        if names := self.settings.demonstrations:
            world = self.world
            found = Demonstrations(sources.open_all(names), world.observations, world.actions)
            found.announce()
            self._demonstrations = found.sequences(found.episodes, self._length)

    def begin(self, state: WorkerState) -> WorkerState:
        size = self.settings.aggregate_size
        batch = self.world.batch
        observation = self.world.env.observe(state.env)
        memory = self._expert.blank_memory(batch)
        # A trial refuses a wrong expert before the run begins, unless its labels are counted or it
        # has a state. Then only the form of its advice is taken.
        is_free = not (self.settings.ask_above or isinstance(self._expert, LiveExpert))
        flag = tf.fill([batch], is_free)
        advice = self._answer(Question(observation, flag, state.env), memory)[0]
        sample: Any = observation, advice
        length = self.settings.rollout_steps
        own = self.policy.blank_memory(batch)
        capacity = max(size, batch * length) if size else 0
        if self.policy.memory_size:
            steps = tf.nest.map_structure(
                lambda x: tf.stack([x] * length, 1), (*sample, flag, flag)
            )
            sample = Labelled._make([*steps, own])
        aggregate = Aggregate.empty(sample, capacity // self._length)
        return state._replace(memory=memory, learner_memory=own, aggregate=aggregate)

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        share = expert_share(self.settings.diffidence, step)
        coefficients = tf.constant(
            [share, self.settings.entropy_weight_at(step, self.final_step)], tf.float32
        )
        drawn: Any = ()
        if self._demonstrations:
            shape = self.settings.updates_per_rollout, self._demonstrated_rows
            drawn = self._demonstrations.draw(generator(seed), shape, self.policy.memory_size > 0)
            drawn = tf.nest.map_structure(tf.constant, drawn)
        state, learning, table, figures = self._cycle(state, seed, coefficients, drawn)
        *values, asked, steps = figures.numpy().tolist()
        named = dict(zip(self._figures, values, strict=True))
        if named:
            require_finite(named["Loss"], named["Gradient Norm"])
        scalars = Scalars.of(named | {"Expert Share": share, "Asked Share": asked / max(steps, 1)})
        experience = _Experience(learning, int(asked))
        return Collected(int(steps), experience, state, [self.episodes(table), scalars])

    def learn(self, experiences: Sequence[_Experience], step: int) -> list[Scalars]:
        learnings: list[Any] = [each.learning for each in experiences]
        if self.settings.updates_per_rollout > 1:
            scalars = self.learn_lessons(learnings, step)
        else:
            rate = self.updater.learning_rate(step, self.final_step)
            for gradient in learnings:
                self._apply(gradient, tf.constant(rate, tf.float32))
            scalars = [Scalars.of({"Learning Rate": rate})]
        if self._labels is not None:
            asked = tf.constant(sum(each.asked for each in experiences), tf.int64)
            self._labels.assign_add(tf.add_n(list(self.peers.each(asked))))
            scalars.append(Scalars.of({_LABELS: int(self._labels.numpy())}))
        return scalars

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        result = super().evaluate(episodes, videos)
        asked = {} if self._labels is None else {"labels_asked": int(self._labels.numpy())}
        return dataclasses.replace(result, summary={**result.summary, **asked})

    def _roll_out_and_draw(
        self, state: WorkerState, seed: tf.Tensor, coefficients: tf.Tensor, drawn: Drawn | tuple
    ) -> tuple[Any, ...]:
        """Rolls out, aggregates the labelled steps, and draws from them what is to be learnt."""
        env = self.world.env
        distribution = self.policy.distribution
        draws = Draws(seed)
        share, entropy_weight = tf.unstack(coefficients)
        env_state, (learnt, memory), rollout = self._roll_out(state, share, draws)
        outputs, advice, asked, answered = rollout.extras
        aggregate, batches = self._draw(state, rollout, advice, answered & rollout.valid, draws)
        if isinstance(drawn, Drawn):
            batches = nests.join([batches, self.labelled(drawn)], axis=1)

        transitions = rollout.observation, rollout.action, rollout.next_observation
        lessons = Lessons(batches, self.moments(rollout), nests.gather(transitions, 0))
        learning: Gradient | Lessons = lessons
        figures: Outputs = {}
        if self.settings.updates_per_rollout == 1:
            gradients, figures, statistics = self.gradients(
                tf.nest.map_structure(lambda leaf: leaf[0], batches),
                lessons.transitions,
                entropy_weight,
                seed,
            )
            figures["Gradient Norm"] = norm = self.updater.norm(gradients)
            learning = Gradient(gradients, norm, lessons.moments, statistics)
        self._figures = tuple(figures)

        per_step = {
            SIMILARITY: tf.where(answered, distribution.similarity(outputs, advice.policy), 0.0),
            LOSS: tf.where(answered, distribution.imitation_loss(outputs, advice.policy), 0.0),
        }
        table, episode = rollouts.episode_table(
            rollout, self.tags, len(env.tasks), state.episode, per_step
        )
        state = WorkerState(env_state, episode, memory, aggregate=aggregate, learner_memory=learnt)
        labels = tf.reduce_sum(tf.cast(asked, tf.float32))
        return state, learning, table, tf.stack([*figures.values(), labels, rollout.steps])

    def _roll_out(self, state: WorkerState, share: tf.Tensor, draws: Draws) -> tuple[Any, ...]:
        """The expert acts in this `share` of the steps, and labels those that it is asked about."""
        env = self.world.env
        distribution = self.policy.distribution
        further = [FEATURES] * bool(self._estimator)

        def act(observation: Any, memories: Any, noises: Any) -> tuple[tf.Tensor, Any, Any]:
            noise, chance = noises
            outputs, learnt = self.policy.step(env.inputs(observation), memories[0], *further)
            obey = chance < share
            asked = obey | (chance > 1 - _AUDITED) | self._is_unsure(outputs)
            question = Question(observation, asked, state.env)
            advice, answered, memory = self._expert.answer(question, memories[1])
            own = distribution.sample(outputs, noise)
            told = distribution.follow(advice.policy, noise)
            action = nests.select(obey & answered, told, own)
            return action, (learnt, memory), (outputs, advice, asked, answered)

        shape = [self.settings.rollout_steps, self.world.batch]
        noise = distribution.noise(draws.uniform([*shape, distribution.size]))
        memories = state.learner_memory, state.memory
        return rollouts.roll_out(
            env, state.env, memories, act, (noise, draws.uniform(shape)), draws
        )

    def _is_unsure(self, outputs: Outputs) -> tf.Tensor | bool:
        if not (limit := self.settings.ask_above):
            return True
        if self._estimator:
            return self._estimator.error(outputs) > limit
        return doubt.chance_of_error(self.policy.distribution, outputs) > limit

    def _draw(
        self,
        state: WorkerState,
        rollout: rollouts.Rollout,
        advice: Advice,
        valid: tf.Tensor,
        draws: Draws,
    ) -> tuple[Aggregate, Labelled]:
        """Returns the data set with the rollout's labelled steps, and `[updates, N]` rows of it."""
        aggregate = state.aggregate
        if self.policy.memory_size:
            steps = nests.swap_axes((rollout.observation, advice, rollout.forget, valid))
            rows: Any = Labelled._make([*steps, state.learner_memory])
            kept = tf.reduce_any(valid, axis=0)
        else:
            rows, kept = nests.merge_time(((rollout.observation, advice), valid))
        shape = tf.TensorShape([self.settings.updates_per_rollout, self._own_rows])
        if self.settings.aggregate_size:
            aggregate = aggregate.add(rows, kept)
            rows = aggregate.sample(draws.uniform([shape.num_elements()]))
            kept = tf.fill([shape.num_elements()], aggregate.added > 0)
        if not self.policy.memory_size:
            observation, advice = self.world.augment(rows[0], rows[1], draws.uniform(kept.shape))
            rows = Labelled(observation, advice, (), kept, ())
        return aggregate, nests.split_time(rows, shape)
