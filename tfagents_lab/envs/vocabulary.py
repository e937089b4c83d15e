"""Turns the texts in observations into the tokens that a network embeds."""

import dataclasses
import functools
import json
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from tfagents_lab.errors import InputError

FILE = "vocabulary.json"  # Among the assets of a run and of its exports.
MOST_WORDS = 1024  # In one text.
_LARGEST = 50_000  # Listed words. Any more share the spare tokens.
_SPARE = 256  # Tokens that a new vocabulary leaves for the words that it does not list.
_LEAST_SPARE = 64


def words_of(text: str) -> list[str]:
    """Returns a text's words and punctuation marks, whatever their case."""
    return re.findall(r"\w+|[^\w\s]", unicodedata.normalize("NFC", text).casefold())


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Token 0 is padding, and `words` count from 1.

    Any other word is hashed to one of the remaining tokens below `size`, so it can still be learnt.
    A vocabulary that is `final` belongs to trained weights, and takes no more words.
    """

    words: tuple[str, ...] = ()
    size: int = 0
    length: int = 0  # The tokens to which each text is padded.
    final: bool = dataclasses.field(default=False, compare=False)

    @classmethod
    def among(cls, assets: Mapping[str, bytes], final: bool) -> Self | None:
        """Returns the vocabulary among a run's files, if it has one."""
        if FILE not in assets:
            return None
        try:
            facts = json.loads(assets[FILE])
            return cls(tuple(facts["words"]), int(facts["size"]), int(facts["length"]), final)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"The run's assets/{FILE} is damaged: {error!r}") from None

    def as_assets(self) -> dict[str, bytes]:
        facts = {"length": self.length, "size": self.size, "words": self.words}
        return {FILE: json.dumps(facts, indent=1).encode()}

    def extended(self, texts: Iterable[str], length: int | None) -> "Vocabulary":
        """Returns it with the words of these texts, as far as its size allows.

        Without a `length`, it keeps its own if the texts fit, or else takes twice the longest's.
        """
        if self.final:
            return self
        found: set[str] = set()
        longest = 1
        for words in map(words_of, texts):
            found.update(words)
            longest = max(longest, len(words))
        room = self.size - 1 - _LEAST_SPARE if self.size else _LARGEST
        listed = (*self.words, *sorted(found - set(self.words)))[:room]
        length = length or (self.length if longest <= self.length else min(2 * longest, MOST_WORDS))
        return Vocabulary(listed, self.size or 1 + len(listed) + _SPARE, length)

    def encode(self, text: str) -> np.ndarray:
        """Returns `[length]` tokens. A longer text is refused, as its end might matter."""
        words = words_of(text)
        if len(words) > self.length:
            raise InputError(
                f"The text {text[:60]!r} has {len(words):,} words and marks, and this run takes "
                f"{self.length}. Train with a larger --text_length, of at most {MOST_WORDS:,}. "
                "--init_from carries the weights over."
            )
        tokens = np.zeros(self.length, np.int32)
        tokens[: len(words)] = [self._tokens.get(word) or self._hashed(word) for word in words]
        return tokens

    @functools.cached_property
    def _tokens(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words, start=1)}

    def _hashed(self, word: str) -> int:
        first = 1 + len(self.words)
        return first + zlib.crc32(word.encode(errors="replace")) % (self.size - first)
