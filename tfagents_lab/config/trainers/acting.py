"""Settings of every trainer that acts in a world: a built-in one, or Gymnasium's."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config import values
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Settings, names, setting
from tfagents_lab.config.worlds.grounding import (
    GROUNDING,
    GatedAttentionSettings,
    GroundingSettings,
)
from tfagents_lab.config.worlds.gym import EnvSettings, GymSettings
from tfagents_lab.config.worlds.navigation import NavigationSettings
from tfagents_lab.config.worlds.object_navigation import (
    OBJECT_NETWORKS,
    ObjectNavigationSettings,
    TransformerSettings,
)
from tfagents_lab.config.worlds.scenes import NAVIGATION, OBJECT_NAVIGATION
from tfagents_lab.errors import InputError

BUILT_IN_WORLDS = (NAVIGATION, OBJECT_NAVIGATION, GROUNDING)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActingSettings(EnvSettings, OptimizerSettings, RunSettings):
    """Acting"""

    env: str = setting(
        "",
        "A Gymnasium id, module:Id, module:make_env, several with equal spaces (a,b), "
        "navigation, object_navigation or grounding.",
    )
    episodes: int | None = setting(None, "A budget in episodes, in place of --steps.", low=1)
    checkpoint_every_episodes: int | None = setting(
        None, "Episodes between saves, in place of the default of --checkpoint_every.", low=1
    )
    envs_per_worker: int = setting(
        8, "Environments in a worker's batch; at least one per scene or id.", low=1, high=2**16
    )
    rollout_steps: int = setting(
        5, "Steps that each environment takes between updates.", low=1, high=2**16
    )
    evaluation_steps: int | None = setting(
        None,
        "Cap on a validation or evaluation episode. If empty, 500 in navigation, 100 in "
        "object_navigation (200 in living rooms), else 30,000.",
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
    def episode_budget(self) -> int | None:
        return self.episodes

    @property
    def episodes_between_saves(self) -> int | None:
        return self.checkpoint_every_episodes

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
class WorldSettings(
    GatedAttentionSettings,
    GroundingSettings,
    TransformerSettings,
    ObjectNavigationSettings,
    NavigationSettings,
    GymSettings,
    ActingSettings,
):
    """One agent, in any kind of world"""

    # The flags of each kind. In a world that lacks one, it would do nothing, and is an error.
    gym_only: ClassVar = (*names(GymSettings), "initial_log_std", "lstm_units", "xla")
    navigation_only: ClassVar = names(NavigationSettings)
    object_navigation_only: ClassVar = (
        *names(ObjectNavigationSettings),
        *names(TransformerSettings),
        *("network", "width", "hidden", "activation", "lstm_units"),
    )
    grounding_only: ClassVar = (
        *names(GroundingSettings),
        *names(GatedAttentionSettings),
        *("width", "lstm_units", "vectorization"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.env:
            return
        kinds = {
            NAVIGATION: self.navigation_only,
            OBJECT_NAVIGATION: self.object_navigation_only,
            GROUNDING: self.grounding_only,
        }
        foreign = set(self.gym_only).union(*kinds.values()) - set(
            kinds.get(self.env, self.gym_only)
        )
        self.refuse(foreign, f"--env={self.env}")
        if self.env == GROUNDING and self.vectorization in ("native", "tensor"):
            raise InputError(f"--env={GROUNDING} is stepped inline or in a subprocess.")
        if self.env == OBJECT_NAVIGATION and self.network not in OBJECT_NETWORKS:
            raise InputError(
                f"--env={OBJECT_NAVIGATION} takes {', '.join(OBJECT_NETWORKS)} as its --network. "
                "Start from a flag file such as object_navigation_lstm."
            )
        if self.network in OBJECT_NETWORKS and self.env != OBJECT_NAVIGATION:
            raise InputError(f"--network={self.network} does not apply to --env={self.env}.")
        if getattr(self, "lstm_units", None) == 0:
            if self.network == "lstm":
                raise InputError("--network=lstm needs --lstm_units, as in object_navigation_lstm.")
            if self.env == GROUNDING:
                raise InputError(
                    f"--env={GROUNDING} needs --lstm_units. Start from a flag file such as "
                    "grounding_dagger."
                )
        if self.network != "transformer":
            self.refuse(names(TransformerSettings), f"--network={self.network}")
        elif self.width % self.transformer_heads:
            raise InputError(
                f"--transformer_heads={self.transformer_heads} must divide --width={self.width}."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicySettings(WorldSettings):
    """Policy"""

    entropy_weight: float = setting(0.0, "Weight of the entropy bonus.", low=0)
    entropy_schedule: Schedule = setting(Schedule(), "As --learning_rate_schedule.")
    initial_log_std: float = setting(
        0.0, "Of Box actions, in units of half of their range.", low=-20, high=5
    )

    def entropy_weight_at(self, step: int, final_step: float | None = None) -> float:
        return self.entropy_weight * self.entropy_schedule(step, final_step or self.steps)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RewardSettings(Settings):
    """Rewards"""

    discount: float = setting(0.99, "Weight of each later step's reward.", low=0, high=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1].")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReductionSettings(Settings):
    """Policy"""

    loss_reduction: str = setting(
        "mean", "How the losses of a batch are joined.", choices=("mean", "sum")
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class XLASettings(Settings):
    """Run"""

    xla: bool = setting(
        False, "Compile with XLA: seconds at start-up, and then often faster for small networks."
    )
