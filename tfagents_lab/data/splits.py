"""Training, validation and test data: as given, or held out by a seed."""

import dataclasses
import functools
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.config.trainers.data import DataSettings
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION, Parts, Record
from tfagents_lab.errors import InputError

Reader = Callable[[Path], Parts]


@dataclasses.dataclass(frozen=True)
class Splits:
    train: list[Record]
    validation: list[Record]
    test: list[Record]
    spare: list[Record]  # Training data that `--labelled_examples` left out, without its labels.
    held_out: dict[str, str]  # The fingerprint of each part that the seed chose.

    @property
    def labelled(self) -> list[Record]:
        return [*self.train, *self.validation, *self.test]


def read(settings: DataSettings, reader: Reader, drawn_before: Container[str] = ()) -> Splits:
    """A part that the run once drew stays out of training, also if other data is now given."""
    assert settings.data is not None
    parts = reader(existing(settings, "data"))
    if not parts.get(TRAIN):
        raise InputError(f"--data={settings.data} has no training data.")
    train, held_out = parts[TRAIN], dict[str, str]()
    total, random = len(train), np.random.default_rng(settings.split_seed)
    for part, share in {TEST: settings.test_share, VALIDATION: settings.validation_share}.items():
        given = read_given(settings, part, reader)
        drawn = share and not parts.get(part) and (not given or part in drawn_before)
        if drawn:
            parts[part], train = draw(train, max(1, round(share * total)), random)
        if given:
            parts[part] = given
        elif drawn:
            held_out[part] = fingerprint(parts[part])
    if not train:
        raise InputError(
            f"--data={settings.data} has {total} example(s), and none is left to train on. Add "
            "some, or set --validation_share=0 and --test_share=0."
        )
    _require_apart({**parts, TRAIN: train})
    spare: list[Record] = []
    if count := settings.labelled_examples:
        if count > len(train):
            raise InputError(
                f"--labelled_examples={count}, but there are {len(train):,} to train on."
            )
        train, spare = draw(train, count, random)
    spare = [record._replace(label=None) for record in spare]
    return Splits(train, parts.get(VALIDATION, []), parts.get(TEST, []), spare, held_out)


def read_given(settings: DataSettings, part: str, reader: Reader) -> list[Record]:
    """What `--validation_data` or `--test_data` names, if anything."""
    if getattr(settings, f"{part}_data") is None:
        return []
    parts = reader(path := existing(settings, f"{part}_data"))
    if records := parts.get(part) or (len(parts) == 1 and next(iter(parts.values()))):
        return records
    raise InputError(f"--{part}_data={path} has no {part} data.")


def existing(settings: DataSettings, flag: str) -> Path:
    if not (path := getattr(settings, flag)).exists():
        source = settings.data_hint if flag == "data" else ""
        raise InputError(f"--{flag}={path}: no such file or folder. {source}".rstrip())
    return path


def draw(
    records: Sequence[Record], count: int, random: np.random.Generator
) -> tuple[list[Record], list[Record]]:
    """`count` of them, with each class in proportion, and the rest. Both keep their order."""
    classes = defaultdict(list)
    for index, record in enumerate(records):
        classes[record.label if isinstance(record.label, str) else None].append(index)
    if len(classes) == 1:  # If the same seed once shuffled them, its permutation would undo that.
        (random,) = random.spawn(1)
    turns = np.empty(len(records))
    for members in classes.values():
        turns[members] = (random.permutation(len(members)) + random.random()) / len(members)
        turns[members[turns[members].argmax()]] += 1  # So that the rest keeps one of each class.
    chosen = set(np.argsort(turns, kind="stable")[:count].tolist())
    return (
        [record for index, record in enumerate(records) if index in chosen],
        [record for index, record in enumerate(records) if index not in chosen],
    )


def spread(records: Sequence[Record], most: int) -> list[Record]:
    """At most so many, at even gaps, as data may be sorted by class."""
    count = min(most, len(records))
    return [records[index * len(records) // count] for index in range(count)]


def fingerprint(records: Iterable[Record]) -> str:
    """Of which examples these are, wherever their data set now lies."""
    digest = hashlib.sha256()
    for record in records:
        content = record.content.name if isinstance(record.content, Path) else record.content
        texts = [each for each in (record.label, content) if isinstance(each, str)]
        digest.update(ascii((record.key, *texts)).encode())
    return digest.hexdigest()[:16]


def _require_apart(parts: Parts) -> None:
    real, seen = functools.cache(os.path.realpath), dict[str, str]()
    for part, records in parts.items():
        for record in records:
            if (other := seen.setdefault(f"{real(record.origin)}/{record.key}", part)) != part:
                raise record.refuse(f"is in both the {other} and the {part} data.")
