"""Soft actor-critic (Haarnoja et al., 2018): the actor seeks both value and entropy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.acting.exploration import WarmUpExploration
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.continuous import SACSettings
from tfagents_lab.losses import squashing
from tfagents_lab.networks.heads import LOG_STD, POLICY
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base.continuous import ContinuousTrainer
from tfagents_lab.trainers.base.temporal_difference import Learnt


class SAC(ContinuousTrainer):
    settings_class = SACSettings
    settings: SACSettings

    def __init__(self, settings: SACSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.target = TargetWeights(
            self.critics.trainable_weights,
            settings.target_every,
            settings.target_rate,
            self.critic_training.statistics,
        )
        with keras.name_scope("entropy"):
            self.log_alpha = keras.Variable(math.log(settings.entropy_weight), name="log_weight")
        optimizer = settings.part(OptimizerSettings)
        self.alpha_updater = Updater([self.log_alpha], optimizer, "entropy_optimizer")

    def heads(self) -> Sequence[str]:
        self.require_bounded_actions()
        return POLICY, LOG_STD

    def make_exploration(self) -> WarmUpExploration:
        return WarmUpExploration(self.settings.warmup_steps, self.policy.sample)

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str]
    ) -> Mapping[str, np.ndarray]:
        """An `--entropy_weight` that is given counts, and not the other run's."""
        weights = super().adapt_weights(weights, identity)
        left_out = self.log_alpha.path if "entropy_weight" in self.settings.given else None
        return {name: value for name, value in weights.items() if name != left_out}

    def learn_from(
        self, batch: Transitions, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        uniform = Draws(seed).uniform([2, *batch.action.shape])
        next_noise, noise = tf.unstack(self.policy.distribution.noise(uniform))
        learns_alpha = self.settings.learn_entropy_weight
        alpha = (
            tf.exp(self.log_alpha) if learns_alpha else tf.constant(self.settings.entropy_weight)
        )

        action, log_probability = _sample(self.act(batch.next_observation), next_noise)
        with self.target.in_use():
            values = self.values(batch.next_observation, action)
        following = tf.reduce_min(values, axis=0) - alpha * log_probability
        figures, errors = self.fit_critics(batch, following, importance, rate, seed)
        self.target.count_step()

        def actor_loss(outputs: Outputs) -> tf.Tensor:
            action, log_probability = _sample(outputs, noise)
            value = tf.reduce_min(self.values(batch.observation, action), axis=0)
            return tf.reduce_mean(alpha * log_probability - value)

        figures = {**figures, **self.fit_actor(batch.observation, actor_loss, rate, seed)}
        # That of the next observations, which every update has, and not only the actor's.
        entropy = -tf.reduce_mean(log_probability)
        if learns_alpha:
            self._tune_alpha(entropy, rate)
        return Learnt(figures | {"Entropy": entropy, "Entropy Weight": alpha}, errors)

    def _tune_alpha(self, entropy: tf.Tensor, rate: tf.Tensor) -> None:
        """Raises the entropy's weight while the entropy is below its target, and else lowers it."""
        target = self.settings.target_entropy
        if target is None:
            target = -self.world.actions.dimensions
        with tf.GradientTape() as tape:
            loss = self.log_alpha * (entropy - target)
        self.alpha_updater.apply(self.alpha_updater.gradients(tape, loss), rate)


def _sample(outputs: Outputs, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return squashing.sample(outputs["mean"], outputs["log_std"], noise)
