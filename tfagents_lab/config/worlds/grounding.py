"""Settings of following instructions in ViZDoom: the room, its sentences and the network."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config.settings import Settings, names, setting
from tfagents_lab.config.worlds.world import (
    MEMORY,
    WidthSettings,
    WorldSettings,
)
from tfagents_lab.errors import InputError

GROUNDING = "grounding"
DIFFICULTIES = ("easy", "medium", "hard")
SCREEN = (225, 400)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GroundingSettings(Settings):
    """Following instructions"""

    difficulty: str = setting(
        "hard",
        "Objects stand in a row ahead, at various distances ahead, or anywhere.",
        choices=DIFFICULTIES,
        at_evaluation=True,
    )
    image_size: tuple[int, ...] = setting((168, 300), "Height and width of the view.", low=8)
    living_reward: float = setting(0.0, "Of each step that reaches no object.", low=-1, high=0)
    train_instructions: Path | None = setting(
        None,
        "A JSON list of training instructions and their targets. If empty, the built-in 55.",
        at_evaluation=True,
    )
    test_instructions: Path | None = setting(
        None,
        "Such a list of zero-shot ones. If empty, the built-in 15, or with --train_instructions, "
        "none.",
        at_evaluation=True,
    )
    instruction: str = setting(
        "", "One sentence to evaluate, in place of those lists.", at_evaluation=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        size = self.image_size
        if len(size) != 2 or size[0] > SCREEN[0] or size[1] > SCREEN[1]:
            raise InputError("--image_size takes a height and a width, up to 225,400.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class GatedAttentionSettings(Settings):
    """Following instructions"""

    filters: tuple[int, ...] = setting((128, 64, 64), "Of each convolution.", low=1, high=2048)
    kernels: tuple[int, ...] = setting((8, 4, 4), "The side of each one's kernel.", low=1)
    strides: tuple[int, ...] = setting((4, 2, 2), "And each one's stride.", low=1)
    gru_units: int = setting(256, "Of the GRU that reads the instruction.", low=1, high=2**12)
    fusion: str = setting(
        "gated",
        "The instruction gates the image's channels, or is only joined to them.",
        choices=("gated", "concatenation"),
    )
    bearing_maps: int = setting(
        0,
        "Reduce the gated image to this many scores for each of its columns, which learns much "
        "sooner where the object is. With 0 it is flattened, as in the original.",
        low=0,
        high=2048,
    )
    center_maps: bool = setting(
        False, "Subtract each row's mean from the image's features.", formerly="false"
    )
    gate_gain: float = setting(
        1.0,
        "Multiplies the gate's logits, so that instructions differ more from the start.",
        above=0,
        formerly="1",
    )
    auto_encoder: bool = setting(False, "Also learn to rebuild each view from its features.")
    reconstruction_weight: float = setting(1.0, "Of that mean squared error.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.filters) == len(self.kernels) == len(self.strides):
            raise InputError("--filters, --kernels and --strides take one number a convolution.")
        if self.fusion == "concatenation":
            self.derive(bearing_maps=0)
            self.refuse(["gate_gain"], "--fusion=concatenation")
        if self.fusion == "concatenation" and self.bearing_maps:
            raise InputError("--fusion=concatenation has no gate, so give --bearing_maps=0 too.")
        if not self.auto_encoder:
            self.refuse(["reconstruction_weight"], "a run without --auto_encoder")


@dataclasses.dataclass(frozen=True, kw_only=True)
class GroundingWorldSettings(
    GatedAttentionSettings, GroundingSettings, WidthSettings, WorldSettings
):
    """Following instructions"""

    has_expert: ClassVar = True
    needs_memory: ClassVar = True
    network_flags: ClassVar = (*names(GatedAttentionSettings), "width", "lstm_units")

    image_size: tuple[int, ...] = (36, 64)
    filters: tuple[int, ...] = (24, 64)
    kernels: tuple[int, ...] = (4, 4)
    strides: tuple[int, ...] = (2, 2)
    gru_units: int = 48
    bearing_maps: int = 8
    width: int = 128
    lstm_units: int = setting(
        64, "Units in the LSTM before the heads.", low=1, high=2**14, needs=MEMORY
    )
    vectorization: str = setting(
        "auto",
        "Whether a worker steps its rooms in this process, or in a subprocess. auto is inline.",
        choices=("auto", "inline", "subprocess"),
        may_change=True,
    )
