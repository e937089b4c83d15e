"""Settings of the image classifier."""

import dataclasses

from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import (
    CHANNELS_HELP,
    JITTER_HELP,
    TeacherSettings,
    parse_channels,
)
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(ClassSettings, TeacherSettings):
    """Classifier"""

    trainer: str = "classifier"
    image_size: tuple[int, ...] = setting(
        (),
        "Resize images to HEIGHT,WIDTH, or one side. If empty, the commonest size, at most 224.",
        low=1,
        high=4096,
    )
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    width_multiplier: float = setting(1.0, "Scales MobileNetV2's channels.", above=0, high=8)
    stride: int | None = setting(
        None, "Its total stride. If empty, 8 below 64 pixels, 16 below 128, and else 32."
    )
    pretrained: str = setting(
        "", "Start from imagenet, or from a weights file of keras.applications.MobileNetV2."
    )
    flip: bool = setting(False, "Mirror half of the training images, and predict from both views.")
    shift: float = setting(0.0, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, JITTER_HELP, low=0, high=1)
    cutout: float = setting(0.0, "Blank a patch, of this share of each side.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.image_size) > 2:
            raise InputError("--image_size takes HEIGHT,WIDTH, or one side.")
        if self.stride not in (None, 8, 16, 32):
            raise InputError(f"--stride={self.stride}: expected 8, 16 or 32.")
