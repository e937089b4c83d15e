"""Settings of DAgger."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.acting import (
    NAVIGATION,
    PolicySettings,
    ReductionSettings,
    WorldSettings,
)
from tfagents_lab.config.worlds.gym import MemorySettings, parse_function
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class DaggerSettings(ReductionSettings, MemorySettings, PolicySettings):
    """DAgger"""

    gym_only: ClassVar = (*WorldSettings.gym_only, "expert_run", "expert_function")
    navigation_only: ClassVar = (
        *WorldSettings.navigation_only,
        *("encourage_symmetry", "distance_weight", "move_weight"),
    )

    trainer: str = "dagger"
    env: str = NAVIGATION
    envs_per_worker: int = 64
    expert_run: Path | None = setting(
        None, "In Gymnasium environments: the run whose best checkpoint is the expert."
    )
    expert_function: str = setting(
        "",
        "Or else module:function, from one observation to the expert's action.",
        parse=parse_function,
    )
    diffidence: float = setting(
        0.0,
        "The expert acts with probability k / (k + exp(step / k)), which is one half at step "
        "k ln k. This is k; with 0 the expert never acts.",
        low=0,
    )
    aggregate_size: int = setting(
        16_384,
        "Newest labelled steps that a worker keeps and trains on; 0 uses each rollout once.",
        low=0,
        high=2**24,
    )
    encourage_symmetry: bool = setting(
        False, "Swap view and target in half of the training pairs, and ask the expert anew."
    )
    distance_weight: float = setting(
        1.0, "Weight of the metric network's error in the expert's distance to the target.", low=0
    )
    move_weight: float = setting(
        0.1, "Weight of the metric network's error in predicting its own moves.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.expert_run and self.expert_function:
            raise InputError("Give --expert_run or --expert_function, not both.")
