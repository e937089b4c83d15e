"""Settings of the trainers that learn from replay: DQN and DOP."""

import dataclasses
import math

from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.acting import (
    BUILT_IN_WORLDS,
    ActingSettings,
    RewardSettings,
    WorldSettings,
    XLASettings,
)
from tfagents_lab.config.worlds.grounding import GROUNDING
from tfagents_lab.config.worlds.scenes import OBJECT_NAVIGATION
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplaySettings(RewardSettings, ActingSettings):
    """Replay and exploration"""

    workers: int = 2
    optimizer: str = "adam"
    evaluation_temperature: float | None = setting(
        None,
        "Validate and evaluate by sampling from the softmax of the network's outputs over this. "
        "If empty or 0, greedy.",
        low=0,
        at_evaluation=True,
    )
    replay_size: int = setting(
        100_000,
        "Frames that the replay memory keeps: one for each step, and a stack for the start of each "
        "episode.",
        low=1,
    )
    save_replay: bool = setting(True, "Keep the replay memory beside the newest checkpoint.")
    warmup_steps: int = setting(
        1000, "Learn only once more steps than this have entered the replay memory.", low=0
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

    @property
    def temperature(self) -> float:
        return self.evaluation_temperature or 0.0

    def exploration_at(self, step: int) -> float:
        progress = step / self.exploration_steps
        left = max(0, 1 - progress) if self.exploration_decay == "linear" else math.exp(-progress)
        return self.final_exploration + (self.exploration - self.final_exploration) * left

    def updates_between(self, first_step: int, last_step: int) -> int:
        return math.floor(last_step / self.learn_every) - math.floor(first_step / self.learn_every)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNSettings(ReplaySettings, XLASettings, WorldSettings):
    """DQN"""

    trainer: str = "dqn"
    envs_per_worker: int = 4
    rollout_steps: int = 16
    learning_rate: float = 5e-4
    clip_norm: float = 10.0
    activation: str = "relu"
    loss: str = setting("huber", "Of the temporal difference.", choices=("huber", "mse"))
    double: bool = setting(
        False, "The learnt network chooses the next action, and the target network values it."
    )
    dueling: bool = setting(
        False, "Q is a state's value plus an action's advantage, each from layers of its own."
    )
    n_step: int = setting(1, "Rewards that a target sums before it bootstraps.", low=1, high=1000)

    def __post_init__(self) -> None:
        if self.env in (OBJECT_NAVIGATION, GROUNDING):
            raise InputError(f"--env={self.env} needs memory. Use --trainer=a3c, ppo or dagger.")
        super().__post_init__()


@dataclasses.dataclass(frozen=True, kw_only=True)
class DOPSettings(ReplaySettings):
    """DOP"""

    trainer: str = "dop"
    env: str = setting(
        "",
        "A PettingZoo parallel environment as module:parallel_env, a Gymnasium id with a Tuple "
        "of actions, or several with equal spaces (a,b).",
    )
    envs_per_worker: int = 4
    rollout_steps: int = 25
    learning_rate: float = 5e-4
    clip_norm: float = 20.0
    learn_every: float = 100.0
    target_every: int = 600
    exploration: float = 0.5
    critic_learning_rate: float = setting(
        5e-4, "Of critic and mixer, before --learning_rate_schedule.", low=0
    )
    entropy_weight: float = setting(0.0, "Weight of an entropy bonus for each agent.", low=0)
    agent_units: int = setting(64, "Units in the agents' dense layer and GRU.", low=1, high=2**14)
    critic_units: int = setting(256, "Units in each of the critic's layers.", low=1, high=2**14)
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
        None,
        "At most this many optimizer steps take the critic along a batch of episodes. If empty, "
        "one for each time step.",
        low=1,
        below=2**31,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.env in BUILT_IN_WORLDS or self.vectorization in ("native", "tensor"):
            raise InputError(
                "--trainer=dop needs an environment with a team of agents, and steps it inline or "
                "in a subprocess."
            )
        if self.recent_batch_size > self.recent_episodes:
            raise InputError(
                f"--recent_batch_size={self.recent_batch_size} is more than "
                f"--recent_episodes={self.recent_episodes}, which it is drawn from."
            )
