"""What instructions mean: which objects are right, and which may stand beside them."""

import itertools
import re
import unicodedata
from typing import NamedTuple

from tfagents_lab.envs.grounding.objects import COLOURS, HEIGHTS, KINDS, OBJECTS

DISTRACTORS = 4
_SUPERLATIVES = {"largest": 1, "smallest": -1}
_FILLERS = {"go", "to", "the", "object"}
WORDS = {*_FILLERS, *_SUPERLATIVES, *COLOURS, *HEIGHTS, *KINDS}  # Those with a built-in meaning.
_CLEAR_DIFFERENCE = 100  # In size.
_LARGE, _SMALL = 500, 1000  # Without a colour, the largest is above one, or the smallest below.
_ZERO_SHOT = (
    *("green tall torch", "red short pillar", "short blue object", "short green torch"),
    *("short green pillar", "tall green object", "tall red pillar", "smallest yellow object"),
    *("blue torch", "red short torch", "short red torch", "largest blue object", "blue keycard"),
    *("green armor", "tall pillar"),
)


class Instruction(NamedTuple):
    text: str
    targets: tuple[str, ...]  # An episode has one of them.

    @property
    def words(self) -> tuple[str, ...]:
        return split(self.text)

    def distractors(self, target: str) -> list[str]:
        """Returns the objects beside which `target` is the only right answer."""
        words = self.words
        sign = sum(sign for word, sign in _SUPERLATIVES.items() if word in words)
        if not sign or not set(words) <= WORDS:
            return [name for name in OBJECTS if name not in self.targets]
        named = set(words) & {*COLOURS, *HEIGHTS, *KINDS}
        return [
            name
            for name, looks in OBJECTS.items()
            if sign * (OBJECTS[target].size - looks.size) > _CLEAR_DIFFERENCE
            or (name != target and not named <= set(looks))
        ]


def split(text: str) -> tuple[str, ...]:
    """Splits a sentence into words, without their case and punctuation."""
    return tuple(re.findall(r"\w+", unicodedata.normalize("NFC", text.casefold())))


def understand(text: str) -> Instruction:
    """Returns the instruction whose targets are the objects that every word fits."""
    words = set(split(text)) - _FILLERS
    named = words - set(_SUPERLATIVES)
    low = _LARGE * (words == {"largest"})
    high = _SMALL if words == {"smallest"} else float("inf")
    fitting = (n for n, looks in OBJECTS.items() if named <= set(looks) and low < looks.size < high)
    return Instruction(text, tuple(fitting))


def built_in() -> tuple[list[Instruction], list[Instruction]]:
    """Returns the original's 55 training and 15 zero-shot instructions."""
    pairs = list(itertools.product(HEIGHTS, COLOURS))
    attributes = [*pairs, *(pair[::-1] for pair in pairs), *zip(HEIGHTS + COLOURS)]
    phrases = [(*each, kind) for each in attributes for kind in (*KINDS, "object")]
    phrases += [(kind,) for kind in KINDS]
    phrases += [(word, *c, "object") for word in _SUPERLATIVES for c in [(), *zip(COLOURS)]]
    meant = {phrase: understand(f"Go to the {phrase}") for phrase in map(" ".join, phrases)}
    zero_shot = [meant.pop(phrase) for phrase in _ZERO_SHOT]
    return [each for each in meant.values() if each.targets], zero_shot
