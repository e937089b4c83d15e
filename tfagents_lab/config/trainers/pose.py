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
from tfagents_lab.config.trainers.model import ModelSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(ModelSettings, DataSettings):
    """Pose"""

    trainer: str = "pose"
    batch_size: int = 8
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
    stacks: int = setting(2, "Hourglasses in a row. The paper has 1, 2 and 8.", low=1, high=16)
    width: int = setting(64, "Channels of an hourglass. The paper has 256.", low=8, high=2048)
    heatmap_sigma: float = setting(
        1.0, "The deviation of a target's peak, in heatmap pixels.", low=0.5
    )
    rotation: float = setting(15.0, "Turn training images by up to these degrees.", low=0, high=180)
    zoom: float = setting(0.15, "Scale them by up to this share.", low=0, high=0.9)
    shift: float = setting(0.05, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.2, JITTER_HELP, low=0, high=1)
    flip: bool = setting(False, "Mirror half of them, and predict from both views.")
    flip_pairs: tuple[str, ...] = setting(
        (), "The joints that a mirror swaps, as a:b,c:d, or none. If empty, by their names."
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
        self.refuse_beside_model("stacks", "width")
        if not self.model and self.image_size and self.image_size % 64:
            raise InputError(f"--image_size={self.image_size}: expected a multiple of 64.")
        if not self.flip:
            self.refuse(["flip_pairs"], "a run without --flip")
        if self.optimizer == "adam" and not self.model and "learning_rate" not in self.given:
            self.derive(learning_rate=4e-3, learning_rate_schedule="linear")

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=30, least=600, most=100_000)
