"""ALBERT's tokenizer: SentencePiece (Kudo and Richardson, 2018) on lower-case text."""

import functools
import io
import unicodedata
from collections.abc import Iterable

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

PAD, UNKNOWN, FIRST, LAST = range(4)  # The last two are [CLS] and [SEP].

_WORD_START = "\u2581"
_LONGEST_TOKEN = 16  # In characters, as in SentencePiece.
_SAMPLE = 200_000  # Texts that a vocabulary is learnt from.


class Tokenizer:
    """Turns texts into tokens. Only runs of the first release go without `splits_commas`."""

    def __init__(self, model: bytes, source: object, splits_commas: bool = True) -> None:
        self.model = model
        self.splits_commas = splits_commas
        self._pieces = extras.require("sentencepiece", "text").SentencePieceProcessor()
        self._split = functools.cache(self._without_joined_comma)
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
        """Returns at most so many tokens, with [CLS] before and [SEP] after the text's own."""
        tokens = self._pieces.encode(plain(text[: most * _LONGEST_TOKEN]))
        if self.splits_commas:
            tokens = [part for token in tokens[:most] for part in self._split(token)]
        return np.array([FIRST, *tokens[: most - 2], LAST], np.int32)

    def _without_joined_comma(self, token: int) -> list[int]:
        """Returns a piece such as `9,` as the tokens of its number and a comma, as ALBERT does."""
        piece = self._pieces.id_to_piece(token)
        if not (piece.endswith(",") and piece[-2:-1].isdigit()):
            return [token]
        parts = self._pieces.encode(piece[:-1].replace(_WORD_START, ""), out_type=str)
        if not piece.startswith(_WORD_START):
            parts[0] = parts[0].removeprefix(_WORD_START)
        return self._pieces.piece_to_id([*filter(None, parts), ","])


def learn(texts: Iterable[str], size: int) -> bytes:
    """Returns a SentencePiece model of at most `size` tokens."""
    model = io.BytesIO()
    starts = [text[:1000] for text in texts]
    try:
        extras.require("sentencepiece", "text").SentencePieceTrainer.train(
            sentence_iterator=map(plain, starts[:: len(starts) // _SAMPLE + 1]),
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


def plain(text: str) -> str:
    """Returns the text as ALBERT was trained on it: without capitals or accents."""
    text = unicodedata.normalize("NFKD", text.replace("``", '"').replace("''", '"'))
    text = " ".join(text.split())
    if not text.isascii():
        text = "".join(each for each in text if not unicodedata.combining(each))
    return text.lower()
