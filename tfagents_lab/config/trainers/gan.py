"""Settings of the GAN."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.data.images import ResizedPictureSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.adversarial import AdversarialSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class GANSettings(AdversarialSettings, ResizedPictureSettings):
    """GAN"""

    trainer: str = "gan"
    learning_rate_schedule: Schedule = Schedule("linear")
    network: str = setting("dcgan", "Of both players.", choices=("dcgan", "mlp"))
    width: int = setting(32, "Channels of the generator's last hidden layer.", low=1, high=1024)
    noise_size: int = setting(128, "Numbers that a picture is made from.", low=1, high=4096)
    loss: str = setting("jsd", "The game.", choices=("jsd", "wgan", "wgangp"))
    weight_clip: float = setting(0.01, "Bounds the critic's weights in wgan; 0 is off.", low=0)
    updates: str = setting(
        "alternating",
        "Whether the generator's gradient is taken after the discriminator's step, or beside it.",
        choices=("alternating", "simultaneous"),
    )
    discriminator_updates: int = setting(1, "For each of the generator's.", low=1, high=100)
    dense_units: int = 256
    generator_average: float = setting(
        0.995,
        "Samples come from a moving average of the generator, of which an update keeps this much.",
        low=0,
        below=1,
        formerly="0",
    )
    judge: Path | None = setting(
        None,
        "A classifier's run, whose classes and features score the samples.",
        at_evaluation=True,
    )
    validation_samples: int = setting(
        1000, "Drawn in a validation.", low=2, high=100_000, may_change=True
    )
    test_samples: int = setting(
        5000, "Drawn in a test.", low=2, high=100_000, at_evaluation=True, may_change=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network == "mlp":
            self.refuse(["dense_units"], "--network=mlp")
        if self.loss == "jsd":
            # Else the discriminator wins, and the generator drops whole classes.
            self.derive(r1_penalty=0.25)
        if self.loss != "wgan":
            self.refuse(["weight_clip"], f"--loss={self.loss}")
        if self.loss != "wgangp":
            self.refuse(["gradient_penalty"], f"--loss={self.loss}")
        if self.loss == "wgan":  # Its clipped weights are too small for a larger rate.
            self.derive(learning_rate=2e-4)

    @property
    def suits_onednn(self) -> bool:
        return self.batch_size > 1

    def default_steps(self, examples: int) -> int:
        steps = self.steps_for(examples, epochs=25, least=2000, most=50_000)
        return steps * self.discriminator_updates
