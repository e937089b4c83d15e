"""Settings of the segmenter."""

import dataclasses

from tfagents_lab.config.data.masks import MaskSettings
from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers.data import TeacherSettings
from tfagents_lab.config.trainers.model import ModelSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmenterSettings(ModelSettings, MaskSettings, TeacherSettings):
    """Segmenter"""

    trainer: str = "segmenter"
    batch_size: int = 8
    window_overlap: float = setting(
        0.25, "The least share by which windows overlap.", low=0, high=0.9, at_evaluation=True
    )
    dice_weight: float = setting(
        0.5, "Dice's share of the loss. The rest is cross-entropy.", low=0, high=1
    )
    align_classes: bool = unused(False)
    model_parallel: bool = setting(
        False,
        "Give each of --device some of the U-Net's stages, in place of some of the batch.",
        at_evaluation=True,
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_beside_model("filters", "model_parallel")
        if self.optimizer == "adam" and not self.model and "learning_rate" not in self.given:
            self.derive(learning_rate=4e-3, learning_rate_schedule="linear,warmup=200")

    @property
    def suits_onednn(self) -> bool:
        return self.batch_size >= 2 * self.batch_shards and not self.model

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=30, least=1_000, most=20_000)
