"""QMIX (Rashid et al., 2018) and VDN (Sunehag et al., 2018): Q-learning of a team's value.

That value rises with each agent's own, so agents that are each greedy are greedy together. Tensors
of episodes begin with `[T, B]`, or with `[T + 1, B]` if they follow observations.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.acting.exploration import EpsilonExploration
from tfagents_lab.config.trainers.off_policy import ExplorationSettings
from tfagents_lab.config.trainers.teams import QMIXSettings
from tfagents_lab.losses import decomposed, q_learning
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.heads import Q
from tfagents_lab.networks.team_critics import MonotonicMixer
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.plumbing import nests
from tfagents_lab.replay.sampling import Episodes
from tfagents_lab.trainers.base.acting import with_layer_losses
from tfagents_lab.trainers.base.temporal_difference import (
    Learnt,
    TemporalDifferenceTrainer,
    figures_of,
)
from tfagents_lab.worlds.team import TeamWorld


class QMIX(TemporalDifferenceTrainer):
    settings_class = QMIXSettings
    settings: QMIXSettings
    world: TeamWorld
    learns_from_episodes = True

    def __init__(self, settings: QMIXSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        learnt = [
            w for layer in (self.network, *self.extra_layers) for w in layer.trainable_weights
        ]
        self.target = TargetWeights(
            learnt, settings.target_every, settings.target_rate, self.policy.training.statistics
        )
        for mixer in self.extra_layers:
            self.normalizers |= mixer.normalizers

    def world_class(self) -> type[TeamWorld]:
        return TeamWorld

    def heads(self) -> Sequence[str]:
        self.world.require_choices(self.settings.trainer)
        return (Q,)

    def make_extra_layers(self) -> Sequence[keras.Layer]:
        if self.settings.mixer == "vdn":
            return ()
        world = self.world
        mixer = MonotonicMixer(
            world.agents, world.state_size, world.settings.normalize_observations
        )
        mixer.build(None)
        return (mixer,)

    def make_exploration(self) -> EpsilonExploration:
        assert isinstance(self.policy.distribution, Categorical)
        return EpsilonExploration(self.settings.part(ExplorationSettings), self.policy.distribution)

    def learn_from(
        self, batch: Episodes, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        filled = batch.filled
        before = {name: leaf[:-1] for name, leaf in batch.observation.items()}
        action = tf.reshape(batch.action, [-1, self.rows, self.world.agents])
        with tf.GradientTape() as tape:
            with self.policy.training.begin(seed).entered() as run:
                own = self._own_values(batch.observation)
            with tape.stop_recording():
                differs = self.policy.training.differs  # Targets are in inference mode.
                targets = self.targets(
                    batch, self._own_values(batch.observation) if differs else own
                )
            values = self.mixed(q_learning.taken(own[:-1], action), before)
            errors = tf.where(filled, values - targets, 0.0)
            loss = decomposed.filled_mean(importance * tf.square(errors), filled)
            loss = with_layer_losses({"Loss": loss}, run)["Loss"]
        norm = self.updater.apply(self.updater.gradients(tape, loss), rate)
        self.policy.training.assign(run.statistics, self.peers)
        self.target.count_step()
        figures = figures_of(loss, norm, *(tf.boolean_mask(x, filled) for x in (values, errors)))
        return Learnt(figures, tf.reduce_max(tf.abs(errors), axis=0))

    def targets(self, batch: Episodes, preferences: tf.Tensor) -> tf.Tensor:
        """Returns lambda-returns of what the target networks make of the preferred actions."""
        best = tf.argmax(preferences, -1, tf.int32)  # Forbidden ones have the lowest values.
        with self.target.in_use():
            own = q_learning.taken(self._own_values(batch.observation), best)
            values = self.mixed(own, batch.observation)
        return decomposed.td_lambda_targets(
            self.clipped(batch.reward),
            values[:-1],
            tf.where(batch.terminated, 0.0, values[1:]),
            batch.filled,
            discount=self.settings.discount,
            td_lambda=self.settings.td_lambda,
        )

    def mixed(self, own: tf.Tensor, observation: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Returns the team's values, from the `[T, B, n]` values of the agents that are in play."""
        own = tf.where(self.world.in_play(observation), own, 0.0)
        if not self.extra_layers:
            return tf.reduce_sum(own, axis=-1)
        inputs = nests.merge_time({"values": own, "state": observation["state"]})
        return tf.reshape(self.extra_layers[0](inputs), [-1, self.rows])

    def _own_values(self, observation: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Returns each agent's `[T, B, n, A]` values of its own actions."""
        return self.world.by_agent(self.unroll_episodes(observation)["logits"])
