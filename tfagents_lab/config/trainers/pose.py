"""Settings of the pose trainer."""

import dataclasses

from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.data import (
    CACHE_HELP,
    CHANNELS_HELP,
    JITTER_HELP,
    DataSettings,
    parse_channels,
)
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(DataSettings):
    """Pose"""

    trainer: str = "pose"
    batch_size: int = 8
    image_size: int = setting(256, "The side of the network's square input.", low=64, high=2048)
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    stacks: int = setting(2, "Hourglasses in a row. The paper has 1, 2 and 8.", low=1, high=16)
    width: int = setting(256, "Channels of an hourglass.", low=8, high=2048)
    heatmap_sigma: float = setting(
        1.0, "The deviation of a target's peak, in heatmap pixels.", low=0.5
    )
    rotation: float = setting(30.0, "Turn training images by up to these degrees.", low=0, high=180)
    zoom: float = setting(0.25, "Scale them by up to this share.", low=0, high=0.9)
    shift: float = setting(0.0, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, JITTER_HELP, low=0, high=1)
    flip: bool = setting(False, "Mirror half of them, and predict from both views.")
    flip_pairs: tuple[str, ...] = setting(
        (), "The joints that a mirror swaps, as a:b,c:d. If empty, those named left and right."
    )
    pck_threshold: float = setting(
        0.05,
        "A joint is right within this share of the image's longer side, or of a person's box.",
        above=0,
        at_evaluation=True,
    )
    cache_megabytes: int = setting(256, CACHE_HELP, low=0, may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size % 64:
            raise InputError(f"--image_size={self.image_size}: expected a multiple of 64.")
        if not self.flip:
            self.refuse(["flip_pairs"], "a run without --flip")
