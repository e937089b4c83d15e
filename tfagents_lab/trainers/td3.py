"""TD3 (Fujimoto et al., 2018): a deterministic actor climbs the first of two wary critics."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfagents_lab.acting.exploration import WarmUpExploration
from tfagents_lab.acting.policy import Outputs
from tfagents_lab.config.trainers.continuous import TD3Settings
from tfagents_lab.losses import squashing
from tfagents_lab.networks.heads import ACTION
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.runtime.streams import Draws
from tfagents_lab.trainers.base.continuous import ContinuousTrainer
from tfagents_lab.trainers.base.temporal_difference import Learnt


class TD3(ContinuousTrainer):
    settings_class = TD3Settings
    settings: TD3Settings

    def __init__(self, settings: TD3Settings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.target = TargetWeights(
            [*self.network.trainable_weights, *self.critics.trainable_weights],
            settings.target_every,
            settings.target_rate,
            [*self.policy.training.statistics, *self.critic_training.statistics],
        )

    def heads(self) -> Sequence[str]:
        self.require_bounded_actions()
        return (ACTION,)

    def make_exploration(self) -> WarmUpExploration:
        def noisy(outputs: Outputs, noise: tf.Tensor) -> tf.Tensor:
            return squashing.perturbed(outputs["mean"], self.settings.action_noise * noise)

        return WarmUpExploration(self.settings.warmup_steps, noisy)

    def learn_from(
        self, batch: Transitions, importance: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> Learnt:
        settings = self.settings
        noise = self.policy.distribution.noise(Draws(seed).uniform(batch.action.shape))
        limit = settings.target_noise_clip
        smoothing = tf.clip_by_value(settings.target_noise * noise, -limit, limit)
        with self.target.in_use():
            action = squashing.perturbed(self.act(batch.next_observation)["mean"], smoothing)
            following = tf.reduce_min(self.values(batch.next_observation, action), axis=0)
        figures, errors = self.fit_critics(batch, following, importance, rate, seed)

        def actor_loss(outputs: Outputs) -> tf.Tensor:
            return -tf.reduce_mean(self.values(batch.observation, tf.tanh(outputs["mean"]))[0])

        figures = {**figures, **self.fit_actor(batch.observation, actor_loss, rate, seed)}
        self.target.count_step()
        return Learnt(figures, errors)
