"""IMPALA (Espeholt et al., 2018): workers act on older weights, and V-trace corrects for the lag.

As in Cleanba (Huang et al., 2023), the lag is always one update, so it depends on no timing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lab.acting.rollouts import Rollout
from tfagents_lab.config.trainers.on_policy import IMPALASettings
from tfagents_lab.losses import policy_gradient, returns
from tfagents_lab.networks.moments import Moments
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.runtime.streams import Stream
from tfagents_lab.trainers.base.acting import WorkerState, with_layer_losses
from tfagents_lab.trainers.base.on_policy import Batch, PolicyGradientTrainer, RoundTrainer


class _Experience(NamedTuple):
    rollout: Rollout
    log_probability: tf.Tensor  # [T, B] of each action, under the weights that took it.
    memory: Any  # [B, ...] as the rollout began.
    moments: Mapping[str, Moments]


class IMPALA(PolicyGradientTrainer, RoundTrainer):
    settings_class = IMPALASettings
    settings: IMPALASettings

    def __init__(self, settings: IMPALASettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self._dropout = Stream(settings.seed, worker=0, purpose=2)
        self._train = Compiled(self._update, xla=settings.xla)

    def learn(self, experiences: Sequence[_Experience], step: int) -> list[Scalars]:
        rate = self.updater.learning_rate(step, self.final_step)
        entropy_weight = self.settings.entropy_weight_at(step, self.final_step)
        coefficients = tf.constant([rate, entropy_weight], tf.float32)
        weights, figures = self._train(experiences, self._dropout.seed(step), coefficients)
        return self.conclude(weights, figures, rate)

    def experience(
        self, weights: list[tf.Tensor], state: WorkerState, seed: tf.Tensor
    ) -> tuple[Any, ...]:
        with self.using(weights):
            after, rollout, moments, table = self.gather(state, seed, keep_outputs=True)
        taken = self.policy.distribution.log_probability(rollout.extras.outputs, rollout.action)
        rollout = rollout._replace(extras=rollout.extras._replace(outputs=()))
        return after, _Experience(rollout, taken, state.memory, moments), table, rollout.steps

    def _update(
        self, experiences: Sequence[_Experience], seed: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[list[tf.Tensor], dict[str, tf.Tensor]]:
        rate, entropy_weight = tf.unstack(coefficients)
        rollout, acted = nests.join([each[:2] for each in experiences], axis=1)
        memory = nests.join([each.memory for each in experiences])
        shares = policy_gradient.shares(rollout.valid)
        with tf.GradientTape() as tape:
            with self.policy.training.begin(seed, self.peers.rank).entered() as run:
                outputs = self.unroll(rollout.observation, memory, rollout.forget)
            with tape.stop_recording():
                present = outputs
                if self.policy.training.differs:  # Acting was in inference mode, so targets are.
                    present = self.unroll(rollout.observation, memory, rollout.forget)
                now = self.policy.distribution.log_probability(present, rollout.action)
                ratios = tf.exp(now - acted)
                targets, advantages = self._vtrace(rollout, present["value"], ratios)
                scaled = self.scaled(advantages, shares)
            batch = Batch(rollout.observation, rollout.action, scaled, targets, shares)
            figures = with_layer_losses(self.loss(batch, outputs, entropy_weight), run)
        norm = self.updater.apply(self.updater.gradients(tape, figures["Loss"]), rate)
        self.policy.training.assign(run.statistics, self.peers)
        for experience in experiences:
            self.absorb(experience.moments)
        lag = tf.reduce_sum(shares * tf.abs(ratios - 1))
        return self.published.read(), figures | {"Gradient Norm": norm, "Ratio Deviation": lag}

    def _vtrace(
        self, rollout: Rollout, values: tf.Tensor, ratios: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        settings = self.settings
        cut, bootstraps = self.cuts(rollout)
        return returns.vtrace(
            rollout.reward,
            values,
            cut,
            bootstraps,
            ratios,
            discount=settings.discount,
            trace_lambda=settings.gae_lambda,
            largest_ratio=settings.largest_ratio,
        )
