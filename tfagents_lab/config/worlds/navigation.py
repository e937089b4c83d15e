"""Settings of target-driven navigation: scenes, targets and the policy network."""

import dataclasses
import re
from pathlib import Path
from typing import ClassVar, Self

from tfagents_lab.config import values
from tfagents_lab.config.settings import Settings, names, setting
from tfagents_lab.config.worlds.scenes import (
    SceneSettings,
    SeedSettings,
)
from tfagents_lab.config.worlds.world import IMITATION, WidthSettings, WorldSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True)
class TargetList:
    """Target states by scene, typed `kitchen:90,136,bedroom:264`.

    A bare state belongs to the scene named before it. With one scene, no name is needed.
    """

    pairs: tuple[tuple[str, int], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        pairs = []
        scene = ""
        for item in values.split_list(text):
            name, colon, states = item.rpartition(":")
            scene = name.strip() if colon else scene
            if not re.fullmatch(r"[0-9\s]+", states):
                raise ValueError("expected scenes and state numbers, as kitchen:90,136,bedroom:264")
            pairs += [(scene, values.parse_integer(state)) for state in states.split()]
        return cls(tuple(dict.fromkeys(pairs)))

    def __str__(self) -> str:
        items = []
        current = ""
        for scene, state in self.pairs:
            items.append(str(state) if scene == current else f"{scene}:{state}")
            current = scene
        return values.to_text(items)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureSettings(Settings):
    """Recorded scenes"""

    features: str = setting(
        "pixels",
        "What is stored of a recorded view: 16 x 12 colour pixels, or pretrained features.",
        choices=("pixels", "resnet50"),
    )
    resnet_weights: str = setting(
        "hf://timm/resnet50.a1_in1k", "Hub name or safetensors file of the ResNet's weights."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features != "resnet50":
            self.refuse(["resnet_weights"], f"--features={self.features}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordingSettings(FeatureSettings, SeedSettings):
    """Recorded scenes"""

    scene_count: int = setting(4, "How many scenes to record.", low=1, high=1000)
    scene_size: int = setting(
        11, "Grid cells along a recorded scene's side; 11 gives about 380 states.", low=3, high=40
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class NavigationSettings(WidthSettings, RecordingSettings, SceneSettings):
    """Navigation"""

    feature_variants: int = setting(
        1, "Each look at a state draws one of its first this many feature vectors.", low=1
    )
    targets: TargetList = setting(TargetList(), "Training targets, as kitchen:90,136,bedroom:264.")
    validation_targets: TargetList = setting(
        TargetList(), "Held-out targets that choose the best checkpoint."
    )
    test_targets: TargetList = setting(TargetList(), "Held-out targets that only evaluate sees.")
    targets_per_scene: int = setting(5, "Training targets drawn if none are listed.", low=1)
    validation_targets_per_scene: int = setting(
        0, "Validation targets drawn if none are listed.", low=0
    )
    test_targets_per_scene: int = setting(0, "Test targets drawn if none are listed.", low=0)
    validation_scenes: tuple[Path, ...] = setting(
        (), "Scenes that training never enters, in which the best checkpoint is chosen."
    )
    test_scenes: tuple[Path, ...] = setting((), "Scenes that only evaluate enters.")
    validation_scene_count: int = setting(
        0, "Validation scenes to record, with textures of their own.", low=0, high=1000
    )
    test_scene_count: int = setting(
        0, "Test scenes to record, with textures of their own.", low=0, high=1000
    )
    train_on_all_targets: bool = setting(
        False, "Draw training goals from every state outside the held-out targets' cells."
    )
    network: str = setting(
        "siamese",
        "SmashNet; a network that learns distances between views, and reaches unseen targets; or a "
        "recurrent one that all scenes share, which can enter new scenes.",
        choices=("siamese", "metric", "recurrent"),
    )
    embedding: int = setting(
        16, "Dimensions of the space in which the metric network places views.", low=1, high=1024
    )
    history: int = setting(4, "Views in an observation, the present one included.", low=1, high=64)
    whiten: int | None = setting(
        None,
        "Project features on this many whitened principal components; 0 is off. If empty, 64, or "
        "with another --network 256, as far as the features allow. The recurrent network takes "
        "pixels as they are.",
        low=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scenes:
            recording = {*names(RecordingSettings), "validation_scene_count", "test_scene_count"}
            self.refuse(recording - {"scene_seed"}, "--scenes of your own")
        for split in ("validation", "test"):
            if getattr(self, f"{split}_scenes"):
                self.refuse([f"{split}_scene_count"], f"--{split}_scenes of your own")
            if getattr(self, f"{split}_scenes") or getattr(self, f"{split}_scene_count"):
                self._hold_out_scenes(split)
        for listed in ("targets", "validation_targets", "test_targets"):
            if getattr(self, listed).pairs:
                self.refuse([f"{listed}_per_scene"], f"a run that lists its --{listed}")

    @property
    def is_shared(self) -> bool:
        """Whether one policy serves all scenes, and is never told which it is in."""
        return self.network == "recurrent"

    def _hold_out_scenes(self, split: str) -> None:
        self.derive(network="recurrent", **{f"{split}_targets_per_scene": 10})
        if not self.is_shared:
            raise InputError(
                f"--network={self.network} knows only the scenes that it is trained in. Give "
                f"--network=recurrent, or no {split} scenes."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class NavigationWorldSettings(NavigationSettings, WorldSettings):
    """Navigation"""

    has_expert: ClassVar = True
    network_flags: ClassVar = ("network", "width", "embedding", "distance_weight", "move_weight")

    width: int = 64
    history: int = 1
    progress_reward: float = setting(
        0.0,
        "In training, the reward for each step by which the shortest path becomes shorter. With "
        "--network=recurrent, the default is 0.1.",
        low=0,
    )
    encourage_symmetry: bool = setting(
        False,
        "Swap view and target in half of the training pairs, and ask the expert anew.",
        needs=IMITATION,
    )
    distance_weight: float = setting(
        1.0,
        "Weight of the metric network's error in the expert's distance to the target.",
        low=0,
        needs=IMITATION,
    )
    move_weight: float = setting(
        0.1,
        "Weight of the metric network's error in predicting its own moves.",
        low=0,
        needs=IMITATION,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network == "metric":
            self.derive(width=256, embedding=8)
        else:
            self.refuse(
                ["embedding", "distance_weight", "move_weight"], f"--network={self.network}"
            )
        if self.network != "siamese":
            self.refuse(["history"], f"--network={self.network}, which sees only the present view")
        if self.is_shared:
            self.derive(train_on_all_targets=True, progress_reward=0.1)
            self.refuse(["encourage_symmetry"], "--network=recurrent")

    @property
    def needs_memory(self) -> bool:  # type: ignore[override]
        return self.is_shared

    @property
    def evaluation_cap(self) -> int:
        return self.evaluation_steps or 500

    @property
    def temperature(self) -> float:
        return 1.0 if self.evaluation_temperature is None else self.evaluation_temperature
