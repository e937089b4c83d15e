"""ALBERT's tokenizer: SentencePiece (Kudo and Richardson, 2018) on lower-case text."""

import io
import unicodedata
from collections.abc import Iterable

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

PAD, UNKNOWN, FIRST, LAST = range(4)  # The last two are [CLS] and [SEP].

_LONGEST_TOKEN = 16  # In characters, as in SentencePiece.
_SAMPLE = 200_000  # Texts that a vocabulary is learnt from.


class Tokenizer:
    def __init__(self, model: bytes, source: object) -> None:
        self.model, self._pieces = (
            model,
            extras.require("sentencepiece", "text").SentencePieceProcessor(),
        )
        try:
            self._pieces.LoadFromSerializedProto(model)
            fits = self._pieces.piece_to_id(["<pad>", "<unk>", "[CLS]", "[SEP]"]) == [*range(4)]
        except RuntimeError:
            fits = False
        if not fits:
            raise InputError(
                f"{source}: expected a SentencePiece model that begins as ALBERT's does, with "
                "<pad>, <unk>, [CLS] and [SEP]."
            )
        self.size = self._pieces.get_piece_size()

    def encode(self, text: str, most: int) -> np.ndarray:
        tokens = self._pieces.encode(_plain(text[: most * _LONGEST_TOKEN]))
        return np.array([FIRST, *tokens[: most - 2], LAST], np.int32)


def learn(texts: Iterable[str], size: int) -> bytes:
    model, plain = io.BytesIO(), [_plain(text[:1000]) for text in texts]
    try:
        extras.require("sentencepiece", "text").SentencePieceTrainer.train(
            sentence_iterator=iter(plain[:: len(plain) // _SAMPLE + 1]),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            max_sentence_length=2**16,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=FIRST,
            eos_id=LAST,
            bos_piece="[CLS]",
            eos_piece="[SEP]",
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        cause = str(error).rpartition("] ")[2]
        raise InputError(
            f"No tokenizer of --vocabulary_size={size} can be learnt: {cause}"
        ) from None
    return model.getvalue()


def _plain(text: str) -> str:
    """As ALBERT was trained: without capitals or accents."""
    text = unicodedata.normalize("NFKD", text.replace("``", '"').replace("''", '"'))
    return "".join(
        each for each in " ".join(text.split()) if not unicodedata.combining(each)
    ).lower()
