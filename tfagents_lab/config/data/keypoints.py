"""How images with keypoints are read, split and augmented."""

import dataclasses

from tfagents_lab.config.data.files import FileSettings
from tfagents_lab.config.data.images import (
    CACHE_HELP,
    CHANNELS_HELP,
    JITTER_HELP,
    parse_channels,
)
from tfagents_lab.config.settings import setting

OVERSIZE = 1.25  # Of a cached crop, against the network's input.


@dataclasses.dataclass(frozen=True, kw_only=True)
class KeypointSettings(FileSettings):
    """Pose"""

    split_by: str = setting(
        "video",
        "What stays in one part: all frames of a video, or only the subjects of an image.",
        choices=("video", "image"),
        formerly="image",
    )
    image_size: int | None = setting(
        None,
        "The side of the network's square input. If empty, 64 to 256, by the subjects' size.",
        low=64,
        high=2048,
    )
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    rotation: float = setting(15.0, "Turn training images by up to these degrees.", low=0, high=180)
    zoom: float = setting(0.15, "Scale them by up to this share.", low=0, high=0.9)
    shift: float = setting(0.05, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.2, JITTER_HELP, low=0, high=1)
    flip: bool = setting(False, "Mirror half of them, and predict from both views.")
    flip_pairs: tuple[str, ...] = setting(
        (), "The joints that a mirror swaps, as a:b,c:d, or none. If empty, by their names."
    )
    cache_megabytes: int = setting(256, CACHE_HELP, low=0, may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.flip:
            self.refuse(["flip_pairs"], "a run without --flip")
