"""Settings of the image classifier."""

import dataclasses

from tfagents_lab.config.data.images import LabelledImageSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import TeacherSettings
from tfagents_lab.config.trainers.model import ModelSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(ModelSettings, ClassSettings, LabelledImageSettings, TeacherSettings):
    """Classifier"""

    trainer: str = "classifier"
    batch_size: int = 32
    learning_rate: float = 3e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    width_multiplier: float = setting(
        0.5, "Scales MobileNetV2's channels. With --pretrained, the default is 1.", above=0, high=8
    )
    stride: int | None = setting(
        None, "Its total stride: 8, 16 or 32. If empty, it follows from the images' size."
    )
    pretrained: str = setting(
        "", "Start from imagenet, or from a weights file of keras.applications.MobileNetV2."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_beside_model("width_multiplier", "stride", "pretrained", "dropout")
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
