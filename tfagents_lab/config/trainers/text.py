"""Settings of the text classifier."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.settings import setting
from tfagents_lab.config.trainers.classes import ClassSettings
from tfagents_lab.config.trainers.data import (
    DataSettings,
)
from tfagents_lab.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(ClassSettings, DataSettings):
    """Text"""

    trainer: str = "text"
    batch_size: int = 32
    dropout: float = 0.1
    clip_norm: float = 1.0
    text_column: str = setting(
        "",
        "Its name or, in a file with no header, its number from 1. If empty, it is looked for.",
        at_evaluation=True,
    )
    label_column: str = setting("", "Likewise.", at_evaluation=True)
    max_tokens: int = setting(128, "Longer texts are cut to this.", low=3, high=8192)
    token_dropout: float = setting(
        0.0, "The share of tokens that training replaces with the unknown one.", low=0, below=1
    )
    pretrained: str = setting(
        "", "Start from a folder of ALBERT's files, or from hf://albert/albert-base-v2."
    )
    tokenizer: Path | None = setting(
        None, "A SentencePiece model. If empty, one is learnt from the training texts."
    )
    vocabulary_size: int = setting(4000, "The most tokens to learn.", low=16, high=1_000_000)
    embedding_size: int = setting(64, "Of a token, before it is projected.", low=1, high=4096)
    width: int = setting(128, "Of the shared layer.", low=1, high=8192)
    layers: int = setting(2, "How often that layer is applied.", low=1, high=96)
    heads: int = setting(4, "Of its attention.", low=1, high=128)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrained:
            own = ["tokenizer", "vocabulary_size", "embedding_size", "width", "layers", "heads"]
            self.refuse(own, "--pretrained, which brings its own")
        if self.width % self.heads:
            raise InputError(f"--width={self.width} must be a multiple of --heads={self.heads}.")
