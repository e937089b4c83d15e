"""Settings of a team of agents, and of the network that they share."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.settings import setting
from tfagents_lab.config.worlds.gym import EnvSettings
from tfagents_lab.config.worlds.world import DISTRIBUTION
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamSettings(EnvSettings):
    """Teams"""

    suits_xla: ClassVar = True
    network_flags: ClassVar = ("agent_units", "agent_memory")

    agent_units: int = setting(64, "Units in each of the agents' two layers.", low=1, high=2**14)
    agent_memory: bool = setting(True, "The second of those is a GRU, and not a dense layer.")
    value_units: int = setting(
        128, "Units in each of the critic's two layers.", low=1, high=2**14, needs=DISTRIBUTION
    )
    independent_critics: bool = setting(
        False,
        "An agent's critic sees only that agent's observation, and not the state too (IPPO).",
        needs=DISTRIBUTION,
    )
    flatten_pictures: bool = setting(
        True, "Take pictures as vectors, and not through convolutions.", needs=DISTRIBUTION
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vectorization in ("native", "tensor"):
            raise InputError("A team of agents is stepped inline or in a subprocess.")
