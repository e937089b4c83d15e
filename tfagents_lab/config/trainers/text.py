"""Settings of the text classifier."""

import dataclasses

from tfagents_lab.config.data.texts import LabelledTextSettings
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import BatchSettings
from tfagents_lab.errors import InputError

_BACKBONE = "network/backbone"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(ClassSettings, LabelledTextSettings, BatchSettings):
    """Text"""

    trainer: str = "text"
    batch_size: int = 32
    dropout: float = 0.1
    clip_norm: float = 1.0
    label_smoothing: float = 0.1
    learning_rate: float = 1.5e-3
    learning_rate_schedule: Schedule = Schedule("linear")
    weight_decay: float = 0.1
    warmup_share: float = setting(
        0.06,
        "The share of the budget over which the learning rate rises from 0. With a "
        "--learning_rate_schedule of your own, the default is 0.",
        low=0,
        high=1,
        formerly="0",
    )
    embedding_size: int = setting(64, "A token's size before it is projected.", low=1, high=4096)
    width: int = setting(128, "The width of the shared layer.", low=1, high=8192)
    layers: int = setting(2, "How often that layer is applied.", low=1, high=96)
    pretrained_layers: int | None = setting(
        None,
        "How often a --pretrained model's layer is applied. If empty, as in its pre-training.",
        low=1,
        high=96,
    )
    heads: int = setting(4, "The heads of its attention.", low=1, high=128)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrained:
            own = ["tokenizer", "vocabulary_size", "embedding_size", "width", "layers", "heads"]
            self.refuse(own, "--pretrained, which brings its own")
            self._derive_fine_tuning()
        else:
            self.refuse(["pretrained_layers"], "a run without --pretrained")
        if self.tokenizer:
            self.refuse(["vocabulary_size"], "a given --tokenizer")
        if "learning_rate_schedule" in self.given:
            self.derive(warmup_share=0)
        if self.width % self.heads:
            raise InputError(f"--width={self.width} must be a multiple of --heads={self.heads}.")

    def default_steps(self, examples: int) -> int:
        if self.pretrained:
            return self.steps_for(examples, epochs=3, least=100, most=10_000)
        return self.steps_for(examples, epochs=15, least=300, most=20_000)

    def _derive_fine_tuning(self) -> None:
        """Gives pretrained weights a rate that does not wipe out what they know."""
        self.derive(
            learning_rate=1e-3, epsilon=1e-6, weight_decay=0.01, token_dropout=0, label_smoothing=0
        )
        free = self.train_only or (_BACKBONE,)
        learns = any(_BACKBONE.startswith(each) or each.startswith(_BACKBONE) for each in free)
        if learns and "learning_rate" not in self.given:
            self.derive(pretrained_learning_rate=6e-5)
