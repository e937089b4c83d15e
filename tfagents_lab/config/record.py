"""Settings of `record`, which makes Doom's scenes, the scene of a real place, or demonstrations."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.settings import Settings, names, setting
from tfagents_lab.config.trainers.imitation import ExpertSettings
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.navigation import FeatureSettings, RecordingSettings
from tfagents_lab.config.worlds.object_navigation import ObjectRecordingSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION, OBJECT_NAVIGATION
from tfagents_lab.errors import InputError

COMPASS = "clockwise_from_y"


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordSettings(ObjectRecordingSettings, RecordingSettings):
    """Output"""

    out: Path = setting(Path("scenes"), "Folder to write the scene files to.")
    env: str = setting(
        NAVIGATION, "The world that the scenes are for.", choices=(NAVIGATION, OBJECT_NAVIGATION)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        targets, objects = set(names(RecordingSettings)), set(names(ObjectRecordingSettings))
        foreign = objects - targets if self.env == NAVIGATION else targets - objects
        self.refuse(foreign, f"--env={self.env}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlaceSettings(FeatureSettings):
    """A place of your own"""

    poses: Path = setting(Path(), "A table with a row for each picture: its x, y and heading.")
    pictures: Path | None = setting(None, "The folder of the pictures. If empty, the table's.")
    out: Path = setting(
        Path("scenes"), "An .h5 file, or a folder for one that is named as the pictures' folder is."
    )
    headings: str = setting(
        COMPASS,
        "How the table's degrees are counted: as by a compass, or as in mathematics and ROS.",
        choices=(COMPASS, "anticlockwise_from_x"),
    )
    position_tolerance: float = setting(
        0.1, "Pictures that are at most this far apart are of one position.", low=0
    )
    step_length: float | None = setting(
        None,
        "The distance between neighbouring positions. A move goes up to 1.5 times as far. If "
        "empty, the median distance from a position to the nearest other.",
        above=0,
    )
    picture_column: str = setting("", "The column of file names, if it has an unusual name.")
    x_column: str = setting("", "Likewise.")
    y_column: str = setting("", "Likewise.")
    heading_column: str = setting("", "Likewise.")
    blocked_column: str = setting("", "Likewise, of the one that marks a wall straight ahead.")

    features: str = "resnet50"


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataSetSettings(Settings):
    """Demonstrations"""

    out: Path | None = setting(None, "The folder of the new Minari data set.")
    dataset_id: str = setting(
        "", "Or else its id, such as hopper/expert-v0, under which Minari will find it."
    )
    episodes: int = setting(100, "Episodes to record.", low=1, high=10**7)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.out or self.dataset_id):
            raise InputError("Give --out, the new data set's folder, or its --dataset_id.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunRecordSettings(DataSetSettings):
    """Demonstrations"""

    checkpoint: str = setting("", "With --run_dir: best, latest or a step. If empty, the best.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExpertRecordSettings(DataSetSettings, ExpertSettings, GymSettings):
    """Demonstrations"""

    seed: int = setting(0, "Chooses the episodes.", low=0, below=2**32)
