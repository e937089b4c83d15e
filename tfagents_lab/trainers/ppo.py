"""PPO (Schulman et al., 2017): all workers roll out, then epochs of clipped minibatch updates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.acting.policy import Outputs, Term
from tfagents_lab.acting.rollouts import Rollout
from tfagents_lab.config.trainers.on_policy import PPOSettings
from tfagents_lab.losses import policy_gradient
from tfagents_lab.networks.distributions import ByAgent, Distribution
from tfagents_lab.networks.moments import Moments
from tfagents_lab.networks.training_mode import TrainingPass
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.trainers.base import own_loss
from tfagents_lab.trainers.base.acting import WorkerState, with_layer_losses, with_terms
from tfagents_lab.trainers.base.on_policy import RoundTrainer

_KL_MARGIN = 1.5  # Over `--target_kl`, as in Stable-Baselines3.
_EXTRA_LAYERS = 2**20  # Sets the seeds of their dropout apart from the policy's.
_Shards = Sequence[tuple["_Sequences", Any]]  # `[T, N]` parts, each with its first memory.


class _Sequences(NamedTuple):
    """Leaves begin with `[N, T]`. Without memory, each step is a sequence of its own."""

    observation: Any
    action: tf.Tensor
    log_probability: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor
    valid: tf.Tensor
    forget: tf.Tensor


class Minibatch(NamedTuple):
    """What `PPO.loss` is given. Tensors begin with `[T, N]`, and without memory, T is 1.

    Attributes:
        observation: What the policy saw.
        action: What it did.
        log_probability: That of the action, under the weights that took it.
        advantage: The action's estimated advantage.
        target: The target of the value.
        shares: Weights under which a sum is the mean over the steps that count.
        clip_range: A scalar, as it stands in its schedule.
        entropy_weight: Likewise.
    """

    observation: Any
    action: tf.Tensor
    log_probability: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor
    shares: tf.Tensor
    clip_range: tf.Tensor
    entropy_weight: tf.Tensor


class _Experience(NamedTuple):
    sequences: _Sequences
    memory: Any  # [N, ...] as each began.
    moments: Mapping[str, Moments]
    weights: list[tf.Tensor]  # Those that acted, if the loss has to run them in training mode.


class PPO(RoundTrainer):
    """Proximal policy optimisation. Subclass it, and override `loss`, to change its objective."""

    settings_class = PPOSettings
    settings: PPOSettings

    def __init__(self, settings: PPOSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.distribution: Distribution | ByAgent = self.policy.distribution  # For the losses.
        self._shuffles = Stream(settings.seed, worker=0, purpose=2)
        self._train = Compiled(self._epochs, xla=settings.xla, wide=settings.minibatch_shards > 1)

    def loss(self, batch: Minibatch, outputs: Outputs) -> Outputs:
        """Returns the `Loss` to minimise, and other scalars to log, by their names.

        `outputs` are the network's, `[T, N, ...]`. Override this method to change the objective.
        """
        settings = self.settings
        distribution = self.distribution
        surrogate = policy_gradient.clipped_surrogate(
            distribution.log_probability(outputs, batch.action),
            batch.log_probability,
            batch.advantage,
            batch.clip_range,
        )
        bonus = settings.entropy_weight and -batch.entropy_weight
        terms = {
            "Policy Loss": Term(1, surrogate),
            "Value Loss": Term(settings.value_weight, tf.square(outputs["value"] - batch.target)),
            "Entropy": Term(bonus, distribution.entropy(outputs)),
        }
        terms |= self.policy.auxiliary_losses.of_outputs(outputs, None)
        return with_terms({}, terms, batch.shares)

    def learn(self, experiences: Sequence[_Experience], step: int) -> list[Scalars]:
        settings = self.settings
        rate = self.updater.learning_rate(step, self.final_step)
        clip = settings.clip_range * settings.clip_range_schedule(step, self.final_step)
        coefficients = tf.constant(
            [rate, clip, settings.entropy_weight_at(step, self.final_step)], tf.float32
        )
        weights, figures = self._train(experiences, self._shuffles.seed(step), coefficients)
        return self.conclude(weights, figures, rate)

    def experience(
        self, weights: list[tf.Tensor], state: WorkerState, seed: tf.Tensor
    ) -> tuple[Any, ...]:
        with self.using(weights):
            after, rollout, moments, table = self.gather(state, seed, keep_outputs=True)
            outputs = rollout.extras.outputs
            advantages = self.advantages(rollout, outputs["value"])
        sequences = _Sequences(
            rollout.observation,
            rollout.action,
            self.distribution.log_probability(outputs, rollout.action),
            advantages,
            outputs["value"] + advantages,
            self.counted(rollout),
            rollout.forget,
        )
        if self.policy.memory_size:
            sequences = nests.swap_axes(sequences)
        else:
            sequences = tf.nest.map_structure(
                lambda leaf: leaf[:, None], nests.merge_time(sequences)
            )
        kept = weights if self.policy.training.differs else []
        return after, _Experience(sequences, state.memory, moments, kept), table, rollout.steps

    def counted(self, rollout: Rollout) -> tf.Tensor:
        """Returns the flags of the samples that the loss is a mean over."""
        return rollout.valid

    def _epochs(
        self, experiences: Sequence[_Experience], seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[list[tf.Tensor], dict[str, tf.Tensor]]:
        sequences, memory = nests.join([(each.sequences, each.memory) for each in experiences])
        count, length = sequences.forget.shape
        steps = count * length * self.peers.size  # A minibatch has a part in each process.
        batches = min(count, max(1, round(steps / self.settings.minibatch_size)))
        size = count // batches  # Each epoch leaves out a different remainder.
        orders = tf.argsort(Draws(seed).uniform([self.settings.update_epochs, count]))
        rows = tf.reshape(orders[:, : batches * size], [-1, size])
        parts = min(size, self.settings.minibatch_shards)
        sizes = [len(range(part, size, parts)) for part in range(parts)]

        old_weights = experiences[0].weights

        def update(chosen: tf.Tensor, number: tf.Tensor) -> Outputs:
            shards = []
            for part in tf.split(chosen, sizes):
                batch, first_memory = nests.gather((sequences, memory), part)
                shards.append((nests.swap_axes(batch), first_memory))
            return self._update(shards, coefficients, old_weights, seed, number)

        figures = self._each_minibatch(update, rows)
        # Only now, so that all epochs standardise observations alike.
        for experience in experiences:
            self.absorb(experience.moments)
        shares = policy_gradient.shares(sequences.valid)
        unexplained, total = (
            policy_gradient.variance(each, shares)
            for each in (sequences.advantage, sequences.target)
        )
        figures["Explained Variance"] = tf.math.divide_no_nan(total - unexplained, total)
        return self.published.read(), figures

    def _each_minibatch(self, update: Callable[..., Outputs], rows: tf.Tensor) -> Outputs:
        """Calls `update` for each row until `--target_kl` is passed. Returns the figures' means."""
        numbers = tf.range(rows.shape[0])
        if (target := self.settings.target_kl) is None:
            _, figures = nests.scan(lambda _, row: ((), update(*row)), (), (rows, numbers))
            return tf.nest.map_structure(tf.reduce_mean, figures)

        def step(number: tf.Tensor, _: tf.Tensor, sums: Outputs) -> tuple[Any, ...]:
            figures = update(rows[number], number)
            (divergence,) = self.peers.mean([figures["Approximate KL"]])
            return number + 1, divergence, {name: sums[name] + figures[name] for name in figures}

        def goes_on(number: tf.Tensor, divergence: tf.Tensor, _: Outputs) -> tf.Tensor:
            return (number < rows.shape[0]) & (divergence <= _KL_MARGIN * target)

        traced = tf.function(update, autograph=False).get_concrete_function(rows[0], numbers[0])
        start = numbers[0], tf.zeros([]), dict.fromkeys(traced.structured_outputs, tf.zeros([]))
        count, _, sums = tf.while_loop(goes_on, step, start, parallel_iterations=1)
        updates = tf.cast(count, tf.float32)
        return {name: total / updates for name, total in sums.items()} | {"Updates": updates}

    def _update(
        self,
        shards: _Shards,
        coefficients: tf.Tensor,
        old_weights: Sequence[tf.Tensor],
        seed: tf.Tensor,
        number: tf.Tensor,
    ) -> Outputs:
        """Takes one gradient step on a minibatch."""
        rate, clip_range, entropy_weight = tf.unstack(coefficients)
        distribution = self.distribution
        steps = nests.join([shard for shard, _ in shards], axis=1)
        shares = policy_gradient.shares(steps.valid)
        old = steps.log_probability
        if old_weights:
            # With the same dropout masks and batch, the ratio measures the weights' change alone.
            with self.using(old_weights):
                old = distribution.log_probability(
                    self._pass(shards, seed, number)[0], steps.action
                )
        advantage = self.scaled(steps.advantage, shares)
        batch = Minibatch(
            steps.observation,
            steps.action,
            old,
            advantage,
            steps.target,
            shares,
            clip_range,
            entropy_weight,
        )
        with tf.GradientTape() as tape:
            outputs, run = self._pass(shards, seed, number)
            extra = TrainingPass({}, seed, number, self.peers.rank, _EXTRA_LAYERS)
            figures = own_loss.evaluate(
                lambda: self.loss(batch, outputs), self.extra_layers, extra, self.peers
            )
            figures = with_layer_losses(figures, run)
        own_loss.refuse_stray_weights(tape, self.acting_weights)
        norm = self.updater.apply(self.updater.gradients(tape, figures["Loss"]), rate)
        self.policy.training.assign(run.statistics, self.peers)
        log_ratio = distribution.log_probability(outputs, steps.action) - old
        change = tf.math.expm1(log_ratio)
        return figures | {
            "Gradient Norm": norm,
            "Approximate KL": tf.reduce_sum(shares * (change - log_ratio)),
            "Clip Fraction": tf.reduce_sum(tf.where(tf.abs(change) > clip_range, shares, 0.0)),
        }

    def _pass(
        self, shards: _Shards, seed: tf.Tensor, number: tf.Tensor
    ) -> tuple[Outputs, TrainingPass]:
        """Runs the network on a minibatch in training mode."""
        with self.policy.training.begin(seed, number, self.peers.rank).entered() as run:
            parts = [self.unroll(each.observation, memory, each.forget) for each, memory in shards]
        return nests.join(parts, axis=1), run
