"""How labelled texts are read and tokenized."""

import dataclasses
from pathlib import Path

from tfagents_lab.config.data.files import FileSettings, LabelSettings
from tfagents_lab.config.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelledTextSettings(LabelSettings, FileSettings):
    """Text"""

    text_column: str = setting(
        "",
        "The name of the texts' column or, in a file with no header, its number from 1. If empty, "
        "it is looked for.",
        at_evaluation=True,
    )
    label_column: str = setting(
        "", "The labels' column, named or numbered like --text_column.", at_evaluation=True
    )
    max_tokens: int = setting(128, "Longer texts are cut to this.", low=3, high=8192)
    token_dropout: float = setting(
        0.1, "The share of tokens that training replaces with the unknown one.", low=0, below=1
    )
    pretrained: str = setting(
        "", "Start from a folder of ALBERT's files, or from hf://albert/albert-base-v2."
    )
    tokenizer: Path | None = setting(
        None, "A SentencePiece model. If empty, that of --init_from, or else one is learnt."
    )
    vocabulary_size: int = setting(4000, "The most tokens to learn.", low=16, high=1_000_000)

    init_from: Path | None = None  # The run's flag. That run's tokenizer is taken.
