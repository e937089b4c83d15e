"""Settings of object-goal navigation: its scenes, rules and networks."""

import dataclasses
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config.settings import Settings, names, setting
from tfagents_lab.config.worlds.scenes import SceneSettings, SeedSettings
from tfagents_lab.config.worlds.world import (
    HiddenLayerSettings,
    MemorySettings,
    WidthSettings,
    WorldSettings,
)
from tfagents_lab.errors import InputError

ROOM_TYPES = ("kitchen", "living_room", "bedroom", "bathroom")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectRecordingSettings(SeedSettings):
    """Object-goal navigation"""

    room_types: tuple[str, ...] = setting(
        ROOM_TYPES, "The types of room to use, with commas between.", choices=ROOM_TYPES
    )
    train_rooms: int = setting(20, "Training scenes to record of each type.", low=1, high=20)
    held_out_rooms: int = setting(
        5, "Validation scenes to record of each type, and as many test scenes.", low=1, high=5
    )
    views: str = setting(
        "blocks",
        "Record each view as blocks of colour and depth, or as timm's ResNet-18's features of its "
        "pixels.",
        choices=("blocks", "resnet18"),
        formerly="blocks",
    )
    detection_misses: float = setting(
        0.0, "The share of the objects in view that the recorded detector misses.", low=0, high=1
    )
    detection_noise: float = setting(
        0.0, "Its error in each side of a box, as a share of the box's size.", low=0, high=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.room_types:
            raise InputError(f"--room_types is empty. Give some of {','.join(ROOM_TYPES)}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectNavigationSettings(ObjectRecordingSettings, SceneSettings):
    """Object-goal navigation"""

    episode_lists: Path | None = setting(
        None,
        "The folder of fixed evaluation episodes, as .pkl or .json. If empty, test_val_split "
        "beside the scenes, and without that, episodes are drawn.",
        at_evaluation=True,
    )
    detector: str = setting(
        "auto",
        "Whose detections to read: VTNet's, ORG's, or the first that the scenes have.",
        choices=("auto", "detr", "faster_rcnn", "none"),
    )
    strict_done: bool = setting(True, "A wrong Done ends the episode.", at_evaluation=True)
    feature_gigabytes: float = setting(
        2.0,
        "A split whose views take more than this is read from disk as it is needed.",
        low=0,
        at_evaluation=True,
        may_change=True,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransformerSettings(Settings):
    """Object-goal navigation"""

    transformer_layers: int = setting(1, "Of the encoder and the decoder each.", low=1, high=24)
    transformer_heads: int = setting(2, "Of each attention; it must divide --width.", low=1)
    detection_tokens: int = setting(
        6, "Classes that the transformer reads: the target, and the best detected.", low=1, high=22
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectNavigationWorldSettings(
    TransformerSettings,
    ObjectNavigationSettings,
    HiddenLayerSettings,
    MemorySettings,
    WidthSettings,
    WorldSettings,
):
    """Object-goal navigation"""

    has_expert: ClassVar = True
    needs_memory: ClassVar = True
    network_flags: ClassVar = (
        *("network", "width", "hidden", "activation", "lstm_units"),
        *names(TransformerSettings),
    )

    episode_steps: int = 50
    width: int = 32
    lstm_units: int = 64
    hidden: tuple[int, ...] = ()
    network: str = setting(
        "transformer",
        "The baseline, a graph of relations, or a visual transformer.",
        choices=("lstm", "graph", "transformer"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scenes:
            recording = ["train_rooms", "held_out_rooms", "detection_misses", "detection_noise"]
            self.refuse([*recording, "views"], "--scenes of your own")
        if self.network == "lstm" and not self.lstm_units:
            raise InputError("--network=lstm needs --lstm_units above 0.")
        if self.network != "transformer":
            self.refuse(names(TransformerSettings), f"--network={self.network}")
        elif self.width % self.transformer_heads:
            raise InputError(
                f"--transformer_heads={self.transformer_heads} must divide --width={self.width}."
            )
