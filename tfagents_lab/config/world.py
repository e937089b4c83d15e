"""Settings of every trainer that acts in a world: navigation, or Gymnasium environments."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config import values
from tfagents_lab.config.gym import EnvSettings, GymSettings
from tfagents_lab.config.navigation import NavigationSettings
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Settings, options, setting
from tfagents_lab.errors import InputError

NAVIGATION = "navigation"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActingSettings(EnvSettings, OptimizerSettings, RunSettings):
    """Acting"""

    env: str = setting(
        "",
        "A Gymnasium id, module:Id, module:make_env, several with equal spaces (a,b), or "
        "navigation.",
    )
    envs_per_worker: int = setting(
        8, "Environments in a worker's batch; at least one per scene or id.", low=1, high=2**16
    )
    rollout_steps: int = setting(
        5, "Steps that each environment takes between updates.", low=1, high=2**16
    )
    evaluation_steps: int | None = setting(
        None,
        "Cap on a validation or evaluation episode. If empty, 500 in navigation, else 30,000.",
        low=1,
        high=10**7,
        at_evaluation=True,
    )
    evaluation_temperature: float | None = setting(
        None,
        "Noise of the actions in validation and evaluation: 0 is greedy, and 1 is as in training. "
        "If empty, 1 in navigation, else 0.",
        low=0,
        at_evaluation=True,
    )

    def __post_init__(self) -> None:
        if callable(self.env) or callable(getattr(self, "encoder", "")):
            raise InputError("Settings hold names. Pass functions to api.train, beside them.")
        super().__post_init__()
        if self.stop_at_return is not None and self.validate_every == 0:
            raise InputError(
                "--stop_at_return needs validation, which --validate_every=0 turns off."
            )

    @property
    def env_ids(self) -> list[str]:
        return list(dict.fromkeys(values.split_list(self.env)))

    @property
    def evaluation_cap(self) -> int:
        return self.evaluation_steps or (500 if self.env == NAVIGATION else 30_000)

    @property
    def temperature(self) -> float:
        given = self.evaluation_temperature
        return float(self.env == NAVIGATION) if given is None else given


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorldSettings(NavigationSettings, GymSettings, ActingSettings):
    """One agent, in either kind of world"""

    # Flags that would do nothing in the other kind of world, and are therefore an error there.
    gym_only: ClassVar = (
        *(option.name for option in options(GymSettings)),
        *("initial_log_std", "lstm_units", "xla"),
    )
    navigation_only: ClassVar = tuple(option.name for option in options(NavigationSettings))

    def __post_init__(self) -> None:
        super().__post_init__()
        navigating = self.env == NAVIGATION
        for option in options(type(self)):
            foreign = option.name in (self.gym_only if navigating else self.navigation_only)
            if foreign and self.env and getattr(self, option.name) != option.default:
                raise InputError(f"--{option.name} does not apply to --env={self.env}. Remove it.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicySettings(WorldSettings):
    """Policy"""

    entropy_weight: float = setting(0.0, "Weight of the entropy bonus.", low=0)
    entropy_schedule: Schedule = setting(Schedule(), "As --learning_rate_schedule.")
    initial_log_std: float = setting(
        0.0, "Of Box actions, in units of half of their range.", low=-20, high=5
    )

    def entropy_weight_at(self, step: int) -> float:
        return self.entropy_weight * self.entropy_schedule(step, self.steps)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RewardSettings(Settings):
    """Rewards"""

    discount: float = setting(0.99, "Weight of each later step's reward.", low=0, high=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1].")


@dataclasses.dataclass(frozen=True, kw_only=True)
class XLASettings(Settings):
    """Run"""

    xla: bool = setting(
        False, "Compile with XLA: seconds at start-up, and then often faster for small networks."
    )
