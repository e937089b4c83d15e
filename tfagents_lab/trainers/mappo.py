"""MAPPO (Yu et al., 2022): PPO for a team, with a ratio, an advantage and a value for each agent.

All learn from the team's reward. An agent that is not in play has no choice, so it passes the actor
no gradient, but its critic goes on valuing what the others will earn.
"""

from typing import Any

import tensorflow as tf

from tfagents_lab.acting.rollouts import Rollout
from tfagents_lab.config.trainers.teams import MAPPOSettings
from tfagents_lab.losses import returns
from tfagents_lab.networks.distributions import ByAgent
from tfagents_lab.trainers.ppo import PPO
from tfagents_lab.worlds.team import TeamWorld


class MAPPO(PPO):
    """The tensors that PPO has as `[T, B]` are `[T, B, agents]` here."""

    settings_class = MAPPOSettings
    settings: MAPPOSettings
    world: TeamWorld

    def __init__(self, settings: MAPPOSettings, **objects: Any) -> None:
        super().__init__(settings, **objects)
        self.value_shape = (self.world.agents,)
        self.distribution = ByAgent(self.policy.distribution, self.world.agents)

    def world_class(self) -> type[TeamWorld]:
        return TeamWorld

    def counted(self, rollout: Rollout) -> tf.Tensor:
        return self._for_each_agent(rollout.valid)

    def advantages(self, rollout: Rollout, values: tf.Tensor) -> tf.Tensor:
        cut, bootstraps = self.cuts(rollout)
        return returns.advantages(
            self._for_each_agent(rollout.reward),
            values,
            self._for_each_agent(cut),
            bootstraps,
            self.settings.discount,
            self.settings.gae_lambda,
        )

    def _for_each_agent(self, values: tf.Tensor) -> tf.Tensor:
        return tf.stack([values] * self.world.agents, axis=-1)
