"""DQN (Mnih et al., 2015): fit Q to steps from replay, with targets from a trailing copy.

The network's `logits` are Q, or with `--dueling`, the advantages beside its `value`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfagents_lab.acting.exploration import EpsilonExploration
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.trainers.off_policy import DQNSettings, ExplorationSettings
from tfagents_lab.errors import InputError
from tfagents_lab.losses import q_learning
from tfagents_lab.networks import spreading
from tfagents_lab.networks.distributions import Categorical, allowed
from tfagents_lab.networks.heads import ADVANTAGE, VALUE, Q
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.replay.sampling import Episodes, Transitions
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.temporal_difference import (
    Learnt,
    TemporalDifferenceTrainer,
    figures_of,
)


class DQN(TemporalDifferenceTrainer):
    settings_class = DQNSettings
    settings: DQNSettings

    def __init__(self, settings: DQNSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.target = TargetWeights(
            self.network.trainable_weights,
            settings.target_every,
            settings.target_rate,
            self.policy.training.statistics,
        )
        if self.policy.memory_size:
            self.learns_from_episodes = True
            settings.refuse(["n_step", "batch_shards"], "a recurrent --policy")

    def heads(self) -> Sequence[str]:
        if len(self.world.actions.sizes) != 1:
            raise InputError(
                f"--trainer=dqn needs Discrete actions, which {self.settings.env} lacks. Use "
                "--trainer=ppo, or for a Box, --trainer=sac."
            )
        return (ADVANTAGE, VALUE) if self.settings.dueling else (Q,)

    def make_exploration(self) -> EpsilonExploration:
        assert isinstance(self.policy.distribution, Categorical)
        return EpsilonExploration(self.settings.part(ExplorationSettings), self.policy.distribution)

    def learn_from(
        self, batch: Any, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        update = self._update_on_episodes if self.learns_from_episodes else self._update
        return update(batch, importance, rate, seed)

    def _update(
        self, batch: Transitions, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        def outputs(observation: Any) -> Outputs:
            shards = self.devices[:1] * self.settings.batch_shards
            inputs = self.world.env.inputs(observation)
            return spreading.by_rows(self.network, inputs, self.rows, shards)

        following = self._next_value(lambda: outputs(batch.next_observation))
        rewards = self.clipped(batch.rewards)
        discount = self.settings.discount
        targets = q_learning.n_step_targets(
            rewards, batch.filled, batch.terminated, following, discount
        )
        return self._fit(
            lambda: outputs(batch.observation), batch.action, targets, importance, rate, seed
        )

    def _update_on_episodes(
        self, batch: Episodes, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        """Unrolls a recurrent network along whole episodes (Hausknecht and Stone, 2015)."""

        def outputs(times: slice) -> Outputs:
            unrolled = self.unroll_episodes(batch.observation)
            return {name: tf.boolean_mask(x[times], batch.filled) for name, x in unrolled.items()}

        action, reward, terminated = (
            tf.boolean_mask(each, batch.filled)
            for each in (batch.action, batch.reward, batch.terminated)
        )
        following = tf.where(terminated, 0.0, self._next_value(lambda: outputs(slice(1, None))))
        targets = tf.stop_gradient(self.clipped(reward) + self.settings.discount * following)
        episode = tf.where(batch.filled)[:, 1]
        figures, errors = self._fit(
            lambda: outputs(slice(-1)), action, targets, tf.gather(importance, episode), rate, seed
        )
        return Learnt(figures, tf.math.unsorted_segment_max(tf.abs(errors), episode, self.rows))

    def _next_value(self, outputs: Callable[[], Outputs]) -> tf.Tensor:
        """Returns the target network's value of the best next action, all in inference mode."""
        with self.target.in_use():
            following, free = self._values(outputs())
        preferences = self._values(outputs())[0] if self.settings.double else following
        return q_learning.greedy_value(following, preferences, free)

    def _fit(
        self,
        outputs: Callable[[], Outputs],
        action: tf.Tensor,
        targets: tf.Tensor,
        importance: tf.Tensor,
        rate: tf.Tensor,
        seed: tf.Tensor,
    ) -> Learnt:
        """Takes one step towards the targets."""
        with tf.GradientTape() as tape:
            with self.policy.training.begin(seed).entered() as run:
                values = q_learning.taken(self._values(outputs())[0], action)
            errors = values - targets
            penalty = q_learning.huber if self.settings.loss == "huber" else tf.square
            loss = tf.reduce_mean(importance * penalty(errors))
            loss = with_layer_losses({"Loss": loss}, run)["Loss"]
        norm = self.updater.apply(self.updater.gradients(tape, loss), rate)
        self.policy.training.assign(run.statistics, self.peers)
        self.target.count_step()
        return Learnt(figures_of(loss, norm, values, errors), errors)

    def _values(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns Q `[B, A]`, and which actions are allowed."""
        values = outputs["logits"]
        free = allowed(outputs["logits"])
        if self.settings.dueling:
            values = q_learning.dueling(outputs["value"], values, free)
        return values, free
