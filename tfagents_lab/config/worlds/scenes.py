"""Settings that both kinds of navigation have."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.settings import Settings, setting

NAVIGATION = "navigation"
OBJECT_NAVIGATION = "object_navigation"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SeedSettings(Settings):
    """Recorded scenes"""

    scene_seed: int = setting(
        0,
        "Seed of recorded scenes, and of drawn targets and evaluation episodes.",
        low=0,
        high=2**31,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SceneSettings(SeedSettings):
    """Navigation"""

    scenes: tuple[Path, ...] = setting(
        (),
        "HDF5 scene dumps, or in object_navigation, FloorPlan folders; or the folders that hold "
        "them. If empty, scenes are recorded and cached.",
        at_evaluation=True,
    )
    episode_steps: int = setting(500, "Cap on a training episode.", low=1, high=10**6)
