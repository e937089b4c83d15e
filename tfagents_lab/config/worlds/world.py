"""Settings that every world has."""

import dataclasses
from typing import ClassVar

from tfagents_lab.config.settings import Settings, setting

# The traits of trainers. A world's flag that `needs` one exists only with a trainer that has it.
MEMORY = "memory"  # The trainer unrolls the default network's LSTM.
DISTRIBUTION = "distribution"  # It learns a distribution of actions, and not their values.
IMITATION = "imitation"  # It learns from an expert.


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorldSettings(Settings):
    """Acting

    A world adds its own flags in a subclass, whose docstring's first line heads them in `--help`.
    """

    has_expert: ClassVar[bool] = False  # Whether the world can label observations for DAgger.
    suits_xla: ClassVar[bool] = False  # Whether XLA can compile its default network.
    needs_memory: ClassVar[bool] = False  # Whether its default network is always recurrent.
    network_flags: ClassVar[tuple[str, ...]] = ()  # Those that shape only its default network.
    env_flags: ClassVar[tuple[str, ...]] = ("env",)  # Those that decide what a policy observes.

    env: str = setting(
        "",
        "A Gymnasium id, module:Id, module:make_env, several with equal spaces (a,b), or a world: "
        "navigation, object_navigation, grounding or one that a package adds.",
        from_python=True,
    )
    envs_per_worker: int = setting(
        8, "Environments in a worker's batch; at least one per scene or id.", low=1, high=2**16
    )
    evaluation_steps: int | None = setting(
        None,
        "Cap on a validation or evaluation episode. If empty, 500 in navigation, 100 in "
        "object_navigation (200 in living rooms), else 30,000.",
        low=1,
        high=10**7,
        at_evaluation=True,
        may_change=True,
    )
    evaluation_temperature: float | None = setting(
        None,
        "Noise of the actions in validation and evaluation: 0 is greedy, and 1 is as in training. "
        "If empty, --validate_sampling chooses, and without that it is 1 in navigation, else 0.",
        low=0,
        at_evaluation=True,
        may_change=True,
    )

    @property
    def has_large_convolutions(self) -> bool:
        """Whether its default network is known to have them, before any environment is made."""
        return False

    @property
    def evaluation_cap(self) -> int:
        return self.evaluation_steps or 30_000

    @property
    def temperature(self) -> float:
        return self.evaluation_temperature or 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemorySettings(Settings):
    """Policy"""

    lstm_units: int = setting(
        0,
        "Units in the LSTMs before the hidden layers; 0 is feed-forward.",
        low=0,
        high=2**14,
        needs=MEMORY,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class HiddenLayerSettings(Settings):
    """Policy"""

    hidden: tuple[int, ...] = setting(
        (64, 64),
        "Units in the layers after the encoder, for actor and critic each.",
        low=1,
        high=2**14,
    )
    activation: str = setting("tanh", "Of those layers.", choices=("tanh", "relu"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            self.refuse(["activation"], "a network with no --hidden layer")


@dataclasses.dataclass(frozen=True, kw_only=True)
class WidthSettings(Settings):
    """Policy"""

    width: int = setting(512, "Units in each hidden layer.", low=1, high=8192)
