"""PPO (Schulman et al., 2017): all workers roll out, then epochs of clipped minibatch updates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.config.trainers.on_policy import PPOSettings
from tfagents_lab.losses import policy_gradient
from tfagents_lab.networks.moments import Moments
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Collected, Scalars
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.trainers.base.acting import WorkerState
from tfagents_lab.trainers.base.on_policy import ActorCriticTrainer


class _Sequences(NamedTuple):
    """`[N, T, ...]`. Without memory, each step is a sequence of its own."""

    observation: Any
    action: tf.Tensor
    log_probability: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor
    valid: tf.Tensor
    forget: tf.Tensor


class _Experience(NamedTuple):
    sequences: _Sequences
    memory: Any  # [N, ...] as each began.
    moments: Mapping[str, Moments]


class PPO(ActorCriticTrainer):
    settings_class = PPOSettings
    settings: PPOSettings
    needs_rounds = True

    def __init__(self, settings: PPOSettings, **parts: Any) -> None:
        super().__init__(settings, **parts)
        self._shuffles = Stream(settings.seed, worker=0, purpose=2)
        self._roll_out = Compiled(self._experience, xla=settings.xla and self.all_tensors)
        self._train = Compiled(self._epochs, xla=settings.xla, wide=settings.minibatch_shards > 1)

    def collect(self, worker: int, state: WorkerState, seed: tf.Tensor, step: int) -> Collected:
        state, experience, table, steps = self._roll_out(self.published, state, seed)
        return Collected(int(steps), experience, state, [self.episodes(table)])

    def learn(self, experiences: Sequence[_Experience], step: int) -> list[Scalars]:
        settings = self.settings
        rate = self.updater.learning_rate(step, self.final_step)
        clip = settings.clip_range * settings.clip_range_schedule(step, self.final_step)
        coefficients = tf.constant(
            [rate, clip, settings.entropy_weight_at(step, self.final_step)], tf.float32
        )
        self.published, figures = self._train(experiences, self._shuffles.seed(step), coefficients)
        figures = {name: float(value) for name, value in figures.items()}
        require_finite(figures["Loss"], figures["Gradient Norm"])
        return [Scalars.of({**figures, "Learning Rate": rate})]

    def _experience(
        self, weights: list[tf.Tensor], state: WorkerState, seed: tf.Tensor
    ) -> tuple[Any, ...]:
        with self.using(weights):
            after, rollout, moments, table = self.gather(state, seed, keep_outputs=True)
            outputs = rollout.extras.outputs
            advantages = self.advantages(rollout, outputs["value"])
        sequences = _Sequences(
            rollout.observation,
            rollout.action,
            self.policy.distribution.log_probability(outputs, rollout.action),
            advantages,
            outputs["value"] + advantages,
            rollout.valid,
            rollout.forget,
        )
        if self.policy.memory_size:
            sequences = nests.swap_axes(sequences)
        else:
            sequences = tf.nest.map_structure(
                lambda leaf: leaf[:, None], nests.merge_time(sequences)
            )
        return after, _Experience(sequences, state.memory, moments), table, rollout.steps

    def _epochs(
        self, experiences: Sequence[_Experience], seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[list[tf.Tensor], dict[str, tf.Tensor]]:
        sequences, memory = nests.join([(each.sequences, each.memory) for each in experiences])
        count, length = sequences.valid.shape
        steps = count * length * self.peers.size  # A minibatch has a part in each process.
        batches = min(count, max(1, round(steps / self.settings.minibatch_size)))
        size = count // batches  # Each epoch leaves out a different remainder.
        orders = tf.argsort(Draws(seed).uniform([self.settings.update_epochs, count]))
        rows = tf.reshape(orders[:, : batches * size], [-1, size])
        parts = min(size, self.settings.minibatch_shards)
        sizes = [len(range(part, size, parts)) for part in range(parts)]

        def update(_: Any, chosen: tf.Tensor) -> tuple[Any, dict[str, tf.Tensor]]:
            shards = []
            for part in tf.split(chosen, sizes):
                batch, first_memory = nests.gather((sequences, memory), part)
                shards.append((nests.swap_axes(batch), first_memory))
            return (), self._update(shards, coefficients)

        figures = tf.nest.map_structure(tf.reduce_mean, nests.scan(update, (), rows)[1])
        # Only now, so that the epochs saw observations just as the acting policy did.
        for experience in experiences:
            self.absorb(experience.moments)
        shares = policy_gradient.shares(sequences.valid)
        unexplained, total = (
            policy_gradient.variance(each, shares)
            for each in (sequences.advantage, sequences.target)
        )
        figures["Explained Variance"] = tf.math.divide_no_nan(total - unexplained, total)
        return self.read_weights(), figures

    def _update(
        self, shards: Sequence[tuple[_Sequences, Any]], coefficients: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """One gradient step, on a minibatch's `[T, N]` shards and their first memories."""
        rate, clip, entropy_weight = tf.unstack(coefficients)
        batch = nests.join([shard._replace(observation=()) for shard, _ in shards], axis=1)
        shares = policy_gradient.shares(batch.valid)
        advantages = self.scaled(batch.advantage, shares)
        with tf.GradientTape() as tape:
            parts = [self.unroll(each.observation, memory, each.forget) for each, memory in shards]
            outputs = nests.join(parts, axis=1)
            log_probability = self.policy.distribution.log_probability(outputs, batch.action)
            losses = policy_gradient.clipped_surrogate(
                log_probability, batch.log_probability, advantages, clip
            )
            figures = self.loss(losses, outputs, batch.target, shares, entropy_weight)
        norm = self.updater.apply(self.updater.gradients(tape, figures["Loss"]), rate)

        log_ratio = log_probability - batch.log_probability
        change = tf.math.expm1(log_ratio)
        return figures | {
            "Gradient Norm": norm,
            "Approximate KL": tf.reduce_sum(shares * (change - log_ratio)),
            "Clip Fraction": tf.reduce_sum(tf.where(tf.abs(change) > clip, shares, 0.0)),
        }
