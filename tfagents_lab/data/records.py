"""One example as a reader finds it, and the parts that a data set may come in."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from tfagents_lab.errors import InputError

TRAIN, VALIDATION, TEST = "train", "validation", "test"

_PARTS = {
    TRAIN: ("train", "training"),
    VALIDATION: ("val", "valid", "validation", "dev"),
    TEST: ("test", "testing", "t10k"),
}


class Record(NamedTuple):
    origin: Path  # A folder, or a file of rows.
    key: str | int  # The path within that folder, or the row.
    label: Any = None
    content: Any = None  # Of a row.

    @property
    def path(self) -> Path:
        return self.origin / self.key if isinstance(self.key, str) else self.origin

    @property
    def place(self) -> str:
        return str(self.path) if isinstance(self.key, str) else f"{self.origin}, row {self.key}"

    def refuse(self, reason: str) -> InputError:
        return InputError(f"{self.place}: {reason}")


Parts = dict[str, list[Record]]  # Data that is not split counts as the training part.


def part_named(name: str) -> str | None:
    """The part that a word of the name stands for, as in `t10k-images` or `x_val`."""
    words = re.split(r"[^a-z0-9]+", name.lower())
    return next((part for part, names in _PARTS.items() if set(names) & set(words)), None)
