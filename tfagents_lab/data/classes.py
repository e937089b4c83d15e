"""The classes of a data set, and the number of each."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfagents_lab.data.records import Record
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

MAX_CLASSES = 30_000


def tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())  # macOS stores accents apart.


def given(flag: Sequence[str]) -> list[str]:
    """What `--classes` stands for."""
    if len(flag) == 1 and flag[0].isdecimal():
        flag = [str(number) for number in range(min(int(flag[0][:9]), MAX_CLASSES + 1))]
    names = [tidy(name) for name in flag]
    if flag and not 2 <= len(set(names)) == len(names) <= MAX_CLASSES:
        raise InputError(f"--classes takes 2 to {MAX_CLASSES:,} different labels, or their count.")
    return names


def found(train: Sequence[Record]) -> list[str]:
    """Numbers in their order, and then names in theirs."""
    counts = Counter(record.label for record in train)
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise InputError(
            f"{train[0].origin}: the training data has {len(counts):,} class(es), such as "
            f"{train[0].label[:50]!r}. Expected 2 to {MAX_CLASSES:,}."
        )
    lone = [record for record in train if counts[record.label] == 1]
    if lone and len(lone) < len(counts):
        _log.warning(
            "%s: is the only training example of %r. Is that a slip? %d class(es) have only one.",
            *(lone[0].place, lone[0].label[:50], len(lone)),
        )
    return sorted(
        counts, key=lambda name: (not name.isdecimal(), name.isdecimal() and len(name), name)
    )


class Classes:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._numbers = {name: number for number, name in enumerate(names)}

    def number(self, record: Record) -> np.ndarray:
        """-1 if it has no label."""
        if record.label is not None and record.label not in self._numbers:
            listed = ", ".join(self.names[:12]) + ", ..." * (len(self.names) > 12)
            raise record.refuse(
                f"the label {record.label[:50]!r} is out of range. The classes are {listed}."
            )
        return np.array(self._numbers.get(record.label, -1), np.int32)
