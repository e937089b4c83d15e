"""Settings of a team of agents, and of the network that they share."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.settings import setting
from tfagents_lab.config.worlds.gym import EnvSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamSettings(EnvSettings):
    """Teams"""

    network_flags: ClassVar = ("agent_units",)

    agent_units: int = setting(64, "Units in the agents' dense layer and GRU.", low=1, high=2**14)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vectorization in ("native", "tensor"):
            raise InputError("A team of agents is stepped inline or in a subprocess.")
