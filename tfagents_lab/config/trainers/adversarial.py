"""Settings that the GAN and SPIRAL share."""

import dataclasses

from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers.data import ImageTableSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdversarialSettings(ImageTableSettings):
    """Real pictures and the discriminator"""

    label: tuple[str, ...] = setting((), "Use only the pictures with these labels. If empty, all.")
    binarize: bool = setting(False, "Round each pixel to black or white.")
    discriminator_width: int = setting(32, "Channels of its first layer.", low=1, high=1024)
    discriminator_learning_rate: float | None = setting(
        None, "Before the schedule. If empty, --learning_rate.", low=0
    )
    gradient_penalty: float = setting(10.0, "Its weight in the loss wgangp.", low=0)
    l2_penalty: float = setting(
        0.0, "Adds this times the sum of the discriminator's squared weights to its loss.", low=0
    )

    steps: int | None = 1_000_000
    beta1: float = 0.5
    labelled_examples: int | None = unused(None)
    train_only: tuple[str, ...] = unused(())

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.label:
            self.refuse(["label_column"], "a run without --label")
