"""DQN (Mnih et al., 2015): fit Q to steps from replay, with targets from a trailing copy.

The network's `logits` are Q, or with `--dueling`, the advantages beside its `value`.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.acting import exploration
from tfagents_lab.config.trainers.off_policy import DQNSettings
from tfagents_lab.errors import InputError
from tfagents_lab.losses import q_learning
from tfagents_lab.networks.distributions import Categorical, allowed
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.replay import sampling
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import GLOBAL, Scalars
from tfagents_lab.trainers.base.acting import make_world
from tfagents_lab.trainers.base.off_policy import OffPolicyTrainer

_FIGURES = ("Loss", "Gradient Norm", "Q Mean", "TD Error")
_BYTES_AT_ONCE = 2**26  # Of the batches that one call of the graph learns from.


class DQN(OffPolicyTrainer):
    settings_class = DQNSettings
    settings: DQNSettings

    def __init__(self, settings: DQNSettings, **parts: Any) -> None:
        if settings.network == "metric":
            raise InputError("--network=metric learns from an expert. Use --trainer=dagger.")
        super().__init__(settings, make_world(settings, critic=settings.dueling, **parts))
        distribution = self.policy.distribution
        if not isinstance(distribution, Categorical) or len(distribution.sizes) > 1:
            raise InputError(
                f"--trainer=dqn needs Discrete actions, which {settings.env} lacks. Use "
                "--trainer=ppo or --trainer=a3c."
            )
        self.target = TargetWeights(
            self.network.trainable_weights, settings.target_every, settings.target_rate
        )
        self._train = Compiled(self._updates, any_batch_size=True, xla=settings.xla)

    def behaviour(self, logits: tf.Tensor, epsilon: tf.Tensor) -> tf.Tensor:
        return exploration.epsilon_greedy(logits, epsilon)

    def update(self, count: int, step: int, random: np.random.Generator) -> list[Scalars]:
        settings, layout = self.settings, self.replay.layout
        rate, scalars = self.updater.learning_rate(step, self.final_step), []
        batch_bytes = 2 * settings.batch_size * layout.stack * layout.record_bytes
        most = max(1, _BYTES_AT_ONCE // batch_bytes)
        for size in (min(most, count - done) for done in range(0, count, most)):
            shape = size, math.ceil(settings.batch_size / self.peers.size)
            batches = sampling.transitions(self.replay, shape, settings.n_step, random)
            rates = tf.constant(np.full(size, rate, np.float32))
            sums = self._train(self.tensors(batches), rates).numpy()
            require_finite(*sums[:2].tolist())
            scalars.append(Scalars((GLOBAL,), _FIGURES, [sums], [size]))
        return [*scalars, Scalars.of({"Learning Rate": rate})]

    def _updates(self, batches: Transitions, rates: tf.Tensor) -> tf.Tensor:
        """One for each row. Returns the sums of their figures."""
        _, figures = nests.scan(lambda _, row: ((), self._update(*row)), (), (batches, rates))
        return tf.reduce_sum(figures, axis=0)

    def _update(self, batch: Transitions, rate: tf.Tensor) -> tf.Tensor:
        settings = self.settings
        with self.target.in_use():
            following, free = self._values(batch.next_observation)
        preferences = self._values(batch.next_observation)[0] if settings.double else following
        targets = q_learning.n_step_targets(
            self.clipped(batch.rewards),
            batch.filled,
            batch.terminated,
            q_learning.greedy_value(following, preferences, free),
            settings.discount,
        )
        with tf.GradientTape() as tape:
            values = q_learning.taken(self._values(batch.observation)[0], batch.action)
            errors = values - targets
            losses = q_learning.huber(errors) if settings.loss == "huber" else tf.square(errors)
            loss = tf.reduce_mean(losses)
        norm = self.updater.apply(self.updater.gradients(tape, loss), rate)
        self.target.count_step()
        return tf.stack([loss, norm, tf.reduce_mean(values), tf.reduce_mean(tf.abs(errors))])

    def _values(self, observation: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B, A]` Q, and which actions are allowed."""
        outputs = self.network(self.world.env.inputs(observation))
        values, free = outputs["logits"], allowed(outputs["logits"])
        if self.settings.dueling:
            values = q_learning.dueling(outputs["value"], values, free)
        return values, free
