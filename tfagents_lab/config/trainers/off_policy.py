"""Settings of the trainers that learn from replay: DQN and DOP."""

import dataclasses
import math
from typing import ClassVar

from tfagents_lab.config.run import Footprint
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Flags, Settings, setting, unused
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.acting import (
    ActingSettings,
    OverlapSettings,
    RewardSettings,
    XLASettings,
)
from tfagents_lab.config.trainers.data import SHARDS_HELP
from tfagents_lab.config.worlds import registry
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.errors import InputError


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
        "Validate and evaluate by sampling from the softmax of the network's outputs over this. "
        "0 is greedy, and so is DQN if this is empty.",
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
        32, "Drawn from replay for each update: steps, or in DOP, episodes.", low=1, high=2**16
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

    def updates_between(self, first_step: int, last_step: int) -> int:
        return math.floor(last_step / self.learn_every) - math.floor(first_step / self.learn_every)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNSettings(ExplorationSettings, XLASettings, OffPolicySettings):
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
    batch_shards: int = setting(1, SHARDS_HELP, low=1, high=256, may_change=True)
    n_step: int = setting(1, "Rewards that a target sums before it bootstraps.", low=1, high=1000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DOPSettings(ExplorationSettings, OffPolicySettings):
    """DOP"""

    defaults_by_world: ClassVar = defaults.DOP

    trainer: str = "dop"
    steps: int = 300_000
    env: str = setting(
        "",
        "A PettingZoo parallel environment as module:parallel_env, a Gymnasium id with a Tuple "
        "of actions, or several with equal spaces (a,b).",
        from_python=True,
    )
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

    @classmethod
    def world_settings(cls, flags: Flags) -> type[WorldSettings]:
        if registry.name_of(env := str(flags.get("env", ""))) != registry.GYMNASIUM:
            raise InputError(f"--trainer=dop needs a team of agents, not --env={env}.")
        return TeamSettings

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
