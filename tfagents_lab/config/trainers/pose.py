"""Settings of the pose trainer."""

import dataclasses

from tfagents_lab.config.data.keypoints import KeypointSettings
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.data import BatchSettings
from tfagents_lab.config.trainers.model import ModelSettings
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(ModelSettings, KeypointSettings, BatchSettings):
    """Pose"""

    trainer: str = "pose"
    batch_size: int = 8
    stacks: int = setting(2, "Hourglasses in a row. The paper has 1, 2 and 8.", low=1, high=16)
    width: int = setting(64, "Channels of an hourglass. The paper has 256.", low=8, high=2048)
    heatmap_sigma: float = setting(
        1.0, "The deviation of a target's peak, in heatmap pixels.", low=0.5
    )
    pck_threshold: float = setting(
        0.05,
        "A joint is right within this share of the image's longer side, or of a person's box.",
        above=0,
        at_evaluation=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_beside_model("stacks", "width")
        if not self.model and self.image_size and self.image_size % 64:
            raise InputError(f"--image_size={self.image_size}: expected a multiple of 64.")
        if self.optimizer == "adam" and not self.model and "learning_rate" not in self.given:
            self.derive(learning_rate=4e-3, learning_rate_schedule="linear")

    @property
    def suits_onednn(self) -> bool:
        return self.batch_size >= 2 * self.batch_shards and not self.model

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=30, least=600, most=100_000)
