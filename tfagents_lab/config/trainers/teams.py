"""Settings of the trainers of teams: MAPPO, QMIX and DOP."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Flags, Settings, setting, unused
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.off_policy import (
    ExplorationSettings,
    OffPolicySettings,
    TemporalDifferenceSettings,
)
from tfagents_lab.config.trainers.on_policy import PPOSettings
from tfagents_lab.config.worlds import registry
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamTrainerSettings(Settings):
    """Teams"""

    env: str = setting(
        "",
        "A PettingZoo parallel environment as module:parallel_env, a Gymnasium id with a Tuple "
        "of actions, or several with equal spaces (a,b).",
        from_python=True,
    )

    @classmethod
    def world_settings(cls, flags: Flags) -> type[WorldSettings]:
        if registry.name_of(env := str(flags.get("env", ""))) != registry.GYMNASIUM:
            raise InputError(f"This trainer needs a team of agents, and not --env={env}.")
        return TeamSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAPPOSettings(TeamTrainerSettings, PPOSettings):
    """MAPPO"""

    defaults_by_world: ClassVar = defaults.MAPPO

    trainer: str = "mappo"
    steps: int = 1_000_000
    envs_per_worker: int = 32
    rollout_steps: int = 50
    validation_episodes: int = 40
    discount: float = 0.95
    normalize_rewards: bool = True
    update_epochs: int = 4
    minibatch_size: int = 400
    learning_rate: float = 2e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    entropy_weight: float = 0.01


@dataclasses.dataclass(frozen=True, kw_only=True)
class QMIXSettings(TeamTrainerSettings, ExplorationSettings, TemporalDifferenceSettings):
    """QMIX"""

    defaults_by_world: ClassVar = defaults.QMIX

    trainer: str = "qmix"
    steps: int = 500_000
    envs_per_worker: int = 4
    rollout_steps: int = 50
    validation_episodes: int = 40
    discount: float = 0.95
    learning_rate: float = 1e-3
    clip_norm: float = 10.0
    replay_size: int = 250_000
    learn_every: float = 50.0
    target_every: int = 1
    target_rate: float = 0.02
    exploration_steps: int = 100_000
    validate_sampling: bool = unused(False)
    xla: bool = unused(False)
    n_step: int = unused(1)
    batch_shards: int = unused(1)
    hindsight: bool = unused(False)
    hindsight_share: float = unused(0.8)
    mixer: str = setting(
        "qmix",
        "How the agents' values make the team's: by a monotonic network of the state, or as a sum.",
        choices=("qmix", "vdn"),
    )
    td_lambda: float = setting(0.6, "Lambda of the targets; 0 takes one step.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.derive(exploration_steps=max(1, self.steps // 5))


@dataclasses.dataclass(frozen=True, kw_only=True)
class DOPSettings(TeamTrainerSettings, ExplorationSettings, OffPolicySettings):
    """DOP"""

    defaults_by_world: ClassVar = defaults.DOP

    trainer: str = "dop"
    steps: int = 300_000
    envs_per_worker: int = 4
    rollout_steps: int = 50
    validation_episodes: int = 40
    discount: float = 0.9
    learning_rate: float = 2e-3
    learning_rate_schedule: Schedule = Schedule("linear", final=0.2)
    clip_norm: float = 20.0
    learn_every: float = 200.0
    target_every: int = 50
    exploration: float = 0.2
    final_exploration: float = 0.02
    exploration_steps: int = 150_000
    critic_learning_rate: float = setting(
        1e-3, "Of critic and mixer, before --learning_rate_schedule.", low=0
    )
    entropy_weight: float = setting(3e-3, "Weight of an entropy bonus for each agent.", low=0)
    critic_units: int = setting(128, "Units in each of the critic's layers.", low=1, high=2**14)
    recent_episodes: int = setting(32, "How many of the newest episodes count as on-policy.", low=1)
    recent_batch_size: int = setting(
        16,
        "The critic draws this many of those, and the actor takes this many of the newest.",
        low=1,
        high=2**16,
    )
    td_lambda: float = setting(0.8, "Lambda of the targets of recent episodes.", low=0, high=1)
    tree_lambda: float = setting(0.93, "Lambda of the tree backup, for replay.", low=0, high=1)
    tree_steps: int = setting(5, "Steps of that backup; 1 is expected SARSA.", low=1, high=100)
    critic_steps: int | None = setting(
        5,
        "At most this many optimizer steps take the critic along a batch of episodes. If empty, "
        "one for each time step.",
        low=1,
        below=2**31,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.derive(exploration_steps=max(1, self.steps // 2))
        if self.tree_steps == 1:
            self.refuse(["tree_lambda"], "--tree_steps=1")
        if self.recent_batch_size > self.recent_episodes:
            raise InputError(
                f"--recent_batch_size={self.recent_batch_size} is more than "
                f"--recent_episodes={self.recent_episodes}, which it is drawn from."
            )
