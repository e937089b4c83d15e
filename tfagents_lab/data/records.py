"""One example as a reader finds it, and the parts that a data set may come in."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tfagents_lab.errors import InputError

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"

_PARTS = {
    TRAIN: ("train", "training"),
    VALIDATION: ("val", "valid", "validation", "dev"),
    TEST: ("test", "testing", "t10k"),
}
# These stand for whichever held-out part no other name claims, the test part first.
_HELD_OUT = (("holdout", "heldout", "unseen"), ("eval", "evaluation"))


class Record(NamedTuple):
    origin: Path  # A folder, or a file of rows.
    key: str | int  # The path within that folder, or the row.
    label: Any = None
    content: Any = None  # Of a row.
    group: str | None = None  # Such as a subject or a video. All of a group fall in one part.

    @property
    def path(self) -> Path:
        return self.origin / self.key if isinstance(self.key, str) else self.origin

    @property
    def place(self) -> str:
        return str(self.path) if isinstance(self.key, str) else f"{self.origin}, row {self.key}"

    def refuse(self, reason: str) -> InputError:
        return InputError(f"{self.place}: {reason}")


Parts = dict[str, list[Record]]  # Data that is not split counts as the training part.


def part_named(name: str, stored: bool = False) -> str | None:
    """Returns the part that a word of the name stands for, as in `t10k-images` or `val2017`."""
    words = _words(name, stored)
    return next((part for part, names in _PARTS.items() if words.intersection(names)), None)


def parts_named(names: Iterable[str], stored: bool = False) -> dict[str, str]:
    """Maps each name that stands for a part to that part. Several may stand for the same one.

    Names such as `eval` and `holdout` are the test part, or if there is one, the validation part.
    """
    names = list(names)
    parts = {name: part for name in names if (part := part_named(name, stored))}
    for synonyms in () if stored else _HELD_OUT:
        free = [part for part in (TEST, VALIDATION) if part not in parts.values()]
        for name in names:
            if free and name not in parts and _words(name, stored).intersection(synonyms):
                parts[name] = free[0]
    return parts


def _words(name: str, stored: bool) -> set[str]:
    if stored:
        return set(re.split(r"[^a-z0-9]+", name.lower()))
    words = re.split(r"[^a-z0-9]+", re.sub(r"(hold|held)[-_ ]out", r"\1out", name.lower()))
    return {re.sub(r"(set|data|images)?\d{0,8}$", "", word) for word in words}
