"""Settings of A3C, PPO and IMPALA."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.run import Footprint
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.acting import (
    OverlapSettings,
    PolicySettings,
    ReductionSettings,
    RewardSettings,
    XLASettings,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(RewardSettings, XLASettings, PolicySettings):
    """Actor and critic"""

    clip_norm: float = 0.5
    gae_lambda: float = setting(1.0, "GAE's lambda; 1 gives n-step returns.", low=0, high=1)
    value_weight: float = setting(0.5, "Weight of the critic's mean squared error.", low=0)
    normalize_advantages: bool = setting(False, "Standardise the advantages of each gradient.")
    normalize_rewards: bool = setting(
        False, "Learn from rewards divided by the running deviation of their discounted sum."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class A3CSettings(ReductionSettings, ActorCriticSettings):
    """A3C"""

    defaults_by_world: ClassVar = defaults.A3C

    trainer: str = "a3c"
    workers: int = 2
    epsilon: float = 1e-6
    updates_per_call: int = setting(
        1,
        "Updates that a worker takes on its own copy of the weights before it hands in their "
        "change. More are faster for a small network, and leave other workers further behind.",
        low=1,
        high=256,
    )

    @property
    def footprint(self) -> Footprint:
        return super().footprint._replace(gradients=self.workers if self.deterministic else 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class IMPALASettings(OverlapSettings, ActorCriticSettings):
    """IMPALA"""

    defaults_by_world: ClassVar = defaults.A3C

    trainer: str = "impala"
    overlap: bool = True
    workers: int = 1
    envs_per_worker: int = 16
    rollout_steps: int = 16
    optimizer: str = "adam"
    learning_rate: float = 2e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    entropy_weight: float = 0.003
    largest_ratio: float = setting(
        1.0, "V-trace cuts the ratio of present to acting probabilities off at this.", low=1
    )

    @property
    def footprint(self) -> Footprint:
        own = super().footprint
        return own._replace(rows=own.rows * self.workers)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPOSettings(OverlapSettings, ActorCriticSettings):
    """PPO"""

    defaults_by_world: ClassVar = defaults.PPO

    trainer: str = "ppo"
    workers: int = 1
    rollout_steps: int = 256
    optimizer: str = "adam"
    learning_rate: float = 3e-4
    epsilon: float = 1e-5
    gae_lambda: float = 0.95
    normalize_advantages: bool = True
    update_epochs: int = setting(10, "Passes over each round's experience.", low=1, high=1000)
    minibatch_size: int = setting(
        64, "Steps in each gradient. With an LSTM, it is rounded to whole rollouts.", low=1
    )
    minibatch_shards: int = setting(
        1,
        "Parts of a minibatch that go through the network side by side, each on a core of its own. "
        "Batch norm sees each part apart.",
        low=1,
        high=256,
        may_change=True,
    )
    clip_range: float = setting(
        0.2, "How far from 1 the ratio of new to old probabilities is rewarded.", above=0
    )
    clip_range_schedule: Schedule = setting(Schedule(), "As --learning_rate_schedule.")
    target_kl: float | None = setting(
        None,
        "Skip the rest of a round's updates once a minibatch's approximate KL divergence passes "
        "1.5 times this, as Stable-Baselines3 does.",
        above=0,
    )

    @property
    def rows_in_shard(self) -> int:
        return self.footprint.rows // self.minibatch_shards

    @property
    def footprint(self) -> Footprint:
        rows = self.envs_per_worker * self.rollout_steps
        return Footprint(
            rows=min(self.minibatch_size, rows),
            rows_held=rows,
            flags="--envs_per_worker, --rollout_steps or --minibatch_size",
        )
