"""Settings of DQN, and those that all trainers share which learn from replay."""

import dataclasses
import math
from typing import ClassVar

from tfagents_lab.config.run import Footprint
from tfagents_lab.config.settings import Settings, setting, unused
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.acting import (
    ActingSettings,
    OverlapSettings,
    RewardSettings,
    XLASettings,
)
from tfagents_lab.config.trainers.data import SHARDS_HELP


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplaySettings(Settings):
    """Replay"""

    replay_size: int = setting(
        100_000,
        "Frames that the replay buffer keeps: one for each step, and a stack for the start of each "
        "episode.",
        low=1,
        may_change=True,
    )
    save_replay: bool = setting(
        True, "Keep the replay buffer beside the newest checkpoint.", may_change=True
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExplorationSettings(Settings):
    """Exploration"""

    exploration: float = setting(1.0, "Epsilon, the share of random actions.", low=0, high=1)
    final_exploration: float = setting(0.05, "What epsilon decays to.", low=0, high=1)
    exploration_decay: str = setting(
        "linear", "The shape of that decay.", choices=("linear", "exponential")
    )
    exploration_steps: int = setting(
        10_000,
        "The length of a linear decay, or the steps in which an exponential one falls by a factor "
        "of e.",
        low=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration == self.final_exploration:
            self.refuse(["exploration_decay", "exploration_steps"], "an epsilon that never changes")

    def exploration_at(self, step: int) -> float:
        progress = step / self.exploration_steps
        left = max(0, 1 - progress) if self.exploration_decay == "linear" else math.exp(-progress)
        return self.final_exploration + (self.exploration - self.final_exploration) * left


@dataclasses.dataclass(frozen=True, kw_only=True)
class OffPolicySettings(OverlapSettings, ReplaySettings, RewardSettings, ActingSettings):
    """Learning from replay"""

    workers: int = 2
    optimizer: str = "adam"
    evaluation_temperature: float | None = setting(
        None,
        "Validate and evaluate by sampling from the softmax of the network's outputs over this, or "
        "for a Box, with this much noise. 0 is greedy. If empty, it is 0, but for DOP.",
        low=0,
        at_evaluation=True,
        may_change=True,
    )
    warmup_steps: int = setting(
        1000, "Learn only once more steps than this have entered the replay buffer.", low=0
    )
    learn_every: float = setting(
        4.0, "Environment steps for each update; 0.5 gives two updates a step.", low=1e-3
    )
    batch_size: int = setting(
        32, "Drawn from replay for each update: steps, or for a team, episodes.", low=1, high=2**16
    )
    target_every: int = setting(
        250, "Optimizer steps between moves of the target network.", low=1, below=2**31
    )
    target_rate: float = setting(
        1.0, "How far each move takes it towards the learnt one; 1 is a copy.", above=0, high=1
    )

    @property
    def temperature(self) -> float:
        return self.evaluation_temperature or 0.0

    @property
    def footprint(self) -> Footprint:
        return Footprint(rows=self.batch_size, flags="--batch_size")

    @property
    def prioritization(self) -> float | None:
        """The exponent of the priorities that replay is drawn by, if it has any."""
        return None

    def updates_between(self, first_step: int, last_step: int) -> int:
        return math.floor(last_step / self.learn_every) - math.floor(first_step / self.learn_every)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TemporalDifferenceSettings(XLASettings, OffPolicySettings):
    """Learning from replay"""

    n_step: int = setting(1, "Rewards that a target sums before it bootstraps.", low=1, high=1000)
    batch_shards: int = setting(1, SHARDS_HELP, low=1, high=256, may_change=True)
    prioritized_replay: bool = setting(
        False, "Draw from replay by the size of each step's last error, or of an episode's largest."
    )
    priority_exponent: float = setting(
        0.6, "The power of that error to which a chance is proportional.", above=0, high=1
    )
    importance_exponent: float = setting(
        0.4,
        "How far the loss makes up for that bias at first. It rises to 1 by the run's end.",
        low=0,
        high=1,
    )
    hindsight: bool = setting(
        False, "In a goal environment, replay steps as if aimed at what their episodes reached."
    )
    hindsight_share: float = setting(0.8, "The share of steps that it relabels.", above=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.prioritized_replay:
            self.refuse(["priority_exponent", "importance_exponent"], "--noprioritized_replay")
        if not self.hindsight:
            self.refuse(["hindsight_share"], "--nohindsight")

    @property
    def prioritization(self) -> float | None:
        return self.priority_exponent if self.prioritized_replay else None

    @property
    def rows_in_shard(self) -> int:
        return self.batch_size // self.batch_shards

    def importance_exponent_at(self, progress: float) -> float:
        return self.importance_exponent + (1 - self.importance_exponent) * min(1, progress)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNSettings(ExplorationSettings, TemporalDifferenceSettings):
    """DQN"""

    defaults_by_world: ClassVar = defaults.DQN

    trainer: str = "dqn"
    envs_per_worker: int = 4
    rollout_steps: int = 16
    learning_rate: float = 5e-4
    clip_norm: float = 10.0
    validate_sampling: bool = unused(False)
    loss: str = setting("huber", "Of the temporal difference.", choices=("huber", "mse"))
    double: bool = setting(
        False, "The learnt network chooses the next action, and the target network values it."
    )
    dueling: bool = setting(
        False, "Q is a state's value plus an action's advantage, each from layers of its own."
    )
