"""The classes of a data set, and the number of each."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

MAX_CLASSES = 30_000

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null"}  # Not "none", which is often a class.
_MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # Of failed formulas.


def tidy(label: str) -> str:
    """Returns the label without spaces around it, and with its accents joined to their letters."""
    return unicodedata.normalize("NFC", label.strip())  # macOS stores accents apart.


def plain(label: str) -> str:
    """Returns what all spellings of a label share: `Cat` and `cat` are one, as are 1 and 1.0."""
    return _whole(" ".join(unicodedata.normalize("NFKC", label).lower().split()))


def missing(labels: Iterable[str], listed: Sequence[str]) -> set[str]:
    """Returns those that stand for no label, as `NA` does unless it is a listed class."""
    absent = _MISSING - set(map(plain, listed))
    return {label for label in labels if plain(label) in absent}


def spellings(labels: Iterable[str], listed: Sequence[str]) -> dict[str, str]:
    """Maps each label to its class's name: the listed one, or else the commonest spelling."""
    counts = Counter(labels)
    names = {plain(name): name for name in reversed(listed)}
    for label, _ in counts.most_common():
        names.setdefault(plain(label), _whole(label))
    kept = set(listed)
    return {label: label if label in kept else names[plain(label)] for label in counts}


def given(flag: Sequence[str]) -> list[str]:
    """Returns the names that a value of `--classes` stands for."""
    if len(flag) == 1 and flag[0].isdecimal():
        flag = [str(number) for number in range(min(int(flag[0][:9]), MAX_CLASSES + 1))]
    names = [tidy(name) for name in flag]
    if flag and not 2 <= len(set(names)) == len(names) <= MAX_CLASSES:
        raise InputError(f"--classes takes 2 to {MAX_CLASSES:,} different labels, or their count.")
    return names


def found(train: Sequence[Record]) -> list[str]:
    """Returns the labels of the training data: numbers in their order, and then names in theirs."""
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


def _whole(label: str) -> str:
    """Returns 1 for 1.0 and 1.0e+00, as pandas and NumPy write it, and any other label as it is."""
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", label) and float(label).is_integer():
        return str(int(float(label)))
    return re.sub(r"\A(-?\d+)[.,]0+\Z", r"\1", label)


class Classes:
    """Numbers the classes in the order of their names."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._numbers = {name: number for number, name in enumerate(names)}
        shared = Counter(map(plain, names))
        self._respelled = {plain(n): self._numbers[n] for n in names if shared[plain(n)] == 1}

    def number(self, record: Record) -> np.ndarray:
        """Returns the number of a record's class, however it is spelled, or -1 if it has none."""
        if record.label is None:
            return np.array(-1, np.int32)
        number = self._numbers.get(record.label)
        if number is None and (number := self._respelled.get(plain(record.label))) is None:
            listed = ", ".join(self.names[:12]) + ", ..." * (len(self.names) > 12)
            raise record.refuse(
                f"the label {record.label[:50]!r} is out of range. The classes are {listed}."
            )
        return np.array(number, np.int32)


def spelt_as_in_training(parts: Parts) -> Parts:
    """Gives a held-out folder such as `cat` the label of the training folder `Cat`.

    Folders side by side stay apart, as `A` and `a` may well be meant to.
    """
    known = {record.label for record in parts.get(TRAIN, ())} - {None}
    by_case = Counter(label.casefold() for label in known)
    names = {label.casefold(): label for label in known if by_case[label.casefold()] == 1}

    def spelt(record: Record) -> Record:
        if record.label is None or record.label in known:
            return record
        return record._replace(label=names.get(record.label.casefold(), record.label))

    return {part: list(map(spelt, records)) for part, records in parts.items()}
