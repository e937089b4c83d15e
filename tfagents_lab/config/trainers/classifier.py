"""Settings of the image classifier."""

import dataclasses

from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import (
    CHANNELS_HELP,
    JITTER_HELP,
    ImageTableSettings,
    TeacherSettings,
    parse_channels,
)
from tfagents_lab.config.trainers.model import ModelSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(ModelSettings, ClassSettings, TeacherSettings, ImageTableSettings):
    """Classifier"""

    trainer: str = "classifier"
    batch_size: int = 32
    learning_rate: float = 3e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    image_size: tuple[int, ...] = setting(
        (),
        "Resize images to HEIGHT,WIDTH, or one side. If empty, the commonest size, at most 224, or "
        "from scratch at most 64 for under 5,000 images and 128 for under 50,000.",
        low=1,
        high=4096,
    )
    channels: int | None = setting(None, CHANNELS_HELP, parse=parse_channels)
    width_multiplier: float = setting(
        0.5, "Scales MobileNetV2's channels. With --pretrained, the default is 1.", above=0, high=8
    )
    stride: int | None = setting(
        None, "Its total stride: 8, 16 or 32. If empty, it follows from the images' size."
    )
    pretrained: str = setting(
        "", "Start from imagenet, or from a weights file of keras.applications.MobileNetV2."
    )
    flip: bool = setting(False, "Mirror half of the training images, and predict from both views.")
    shift: float = setting(0.06, "Move them by up to this share of a side.", low=0, high=0.5)
    jitter: float = setting(0.0, JITTER_HELP, low=0, high=1)
    cutout: float = setting(0.0, "Blank a patch, of this share of each side.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_beside_model("width_multiplier", "stride", "pretrained", "dropout")
        if len(self.image_size) > 2:
            raise InputError("--image_size takes HEIGHT,WIDTH, or one side.")
        if self.stride not in (None, 8, 16, 32):
            raise InputError(f"--stride={self.stride}: expected 8, 16 or 32.")
        if self.pretrained:
            self.derive(width_multiplier=1.0, learning_rate=3e-4)
        elif self.init_from or self.model:
            self.derive(learning_rate=1e-3)
        if self.mean_teacher and self.consistency_weight:
            self.derive(jitter=0.2, cutout=0.35)

    @property
    def from_scratch(self) -> bool:
        """Whether the network is the built-in one, without pretrained weights."""
        return not (self.pretrained or self.model)

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=10, least=300, most=100_000)
