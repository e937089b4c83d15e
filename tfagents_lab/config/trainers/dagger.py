"""Settings of DAgger."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers import defaults
from tfagents_lab.config.trainers.acting import PolicySettings, ReductionSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION
from tfagents_lab.config.worlds.world import IMITATION
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class DaggerSettings(ReductionSettings, PolicySettings):
    """DAgger"""

    traits: ClassVar = (*PolicySettings.traits, IMITATION)
    defaults_by_world: ClassVar = defaults.DAGGER

    trainer: str = "dagger"
    env: str = NAVIGATION
    envs_per_worker: int = 64
    expert_run: Path | None = setting(
        None, "Where the world has no expert: the run whose best checkpoint is the expert."
    )
    expert_function: str = setting(
        "",
        "Or else module:function, from one observation to the expert's action.",
        parse=parse_function,
        from_python=True,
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_expert:
            self.refuse(["expert_run", "expert_function"], f"--env={self.env}, with its own expert")
        if self.expert_run and self.expert_function:
            raise InputError("Give --expert_run or --expert_function, not both.")
