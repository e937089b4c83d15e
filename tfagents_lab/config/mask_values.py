"""A class's value in a mask, which is typed as a whole number or as a colour."""

import re
from collections.abc import Iterable
from typing import Self

from tfagents_lab.config import values

COLOUR = 2**24  # Added to a colour's 0xRRGGBB, to tell it from a grey level.


class MaskValue(int):
    """A grey level or a palette's index, such as 255, or a colour, such as #ff0000."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not text.startswith("#"):
            return cls(values.parse_integer(text))
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
            raise ValueError("expected a colour such as #ff0000")
        red, green, blue = bytes.fromhex(text[1:])
        return cls(red if red == green == blue else COLOUR + int(text[1:], 16))

    def __str__(self) -> str:
        return f"#{self - COLOUR:06x}" if self >= COLOUR else str(int(self))


def as_text(numbers: Iterable[int]) -> list[str]:
    """Returns each value as `--mask_values` takes it."""
    return [str(MaskValue(number)) for number in numbers]
