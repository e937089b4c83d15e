"""Settings that the GAN and SPIRAL share."""

import dataclasses

from tfagents_lab.config.data.images import PictureSettings
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers.data import BatchSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiscriminatorSettings(OptimizerSettings):
    """Real pictures and the discriminator"""

    discriminator_width: int = setting(32, "Channels of its first layer.", low=1, high=1024)
    dense_units: int = setting(
        0,
        "Of a hidden layer after its convolutions, and before those of a generator; 0 is none.",
        low=0,
        high=2**14,
        formerly="0",
    )
    discriminator_learning_rate: float | None = setting(
        None, "Before the schedule. If empty, --learning_rate.", low=0
    )
    gradient_penalty: float = setting(10.0, "Its weight in the loss wgangp.", low=0)
    r1_penalty: float = setting(
        0.0,
        "Adds this times the discriminator's squared slope at real pictures to its loss.",
        low=0,
        formerly="0",
    )
    l2_penalty: float = setting(
        0.0, "Adds this times the sum of the discriminator's squared weights to its loss.", low=0
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdversarialSettings(PictureSettings, BatchSettings, DiscriminatorSettings):
    """Real pictures and the discriminator"""

    beta1: float = 0.5
    batch_shards: int = unused(1)
    labelled_examples: int | None = unused(None)
    train_only: tuple[str, ...] = unused(())
