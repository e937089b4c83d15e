"""Training, validation and test data: as given, or held out by a seed."""

import dataclasses
import functools
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

import numpy as np

from tfagents_lab.config.data.files import FileSettings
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
    leaked: int = 0  # Training examples that were left out, as their group or a copy is held out.
    known: int = 0  # Held-out examples that were left out, as the weights have learnt from them.

    @property
    def labelled(self) -> list[Record]:
        return [*self.train, *self.validation, *self.test]


def read(
    settings: FileSettings,
    reader: Reader,
    drawn_before: Container[str] = (),
    stored: bool = False,
    is_known: Callable[[Record], bool] | None = None,
) -> Splits:
    """Reads the parts that are given, and draws the others from the training data.

    A part that the run once drew stays out of training, also if other data is now given. A `stored`
    run draws as the first release did, with no regard to groups or to rare classes. No example
    that `is_known` to the first weights is drawn.
    """
    parts = dict(reader(existing(settings, "data")))
    if not parts.get(TRAIN):
        raise InputError(f"--data={settings.data} has no training data.")
    train = parts[TRAIN]
    total = len(train)
    held_out: dict[str, str] = {}
    random = np.random.default_rng(settings.split_seed)
    for part, share in {TEST: settings.test_share, VALIDATION: settings.validation_share}.items():
        given = read_given(settings, part, reader)
        if share and (parts.get(part) or given) and not (stored or part in drawn_before):
            settings.refuse([f"{part}_share"], f"data that has a {part} part of its own")
        drawn = share and not parts.get(part) and (not given or part in drawn_before)
        if drawn:
            count = max(1, round(share * total))
            parts[part], rest = (draw if stored else hold_out)(train, count, random)
            if is_known and any(map(is_known, parts[part])):
                parts[part], rest = _hold_out_new(train, count, random, is_known, part == TEST)
            train = rest
        if given:
            parts[part] = given
        elif drawn:
            held_out[part] = fingerprint(parts[part])
    _require_apart({**parts, TRAIN: train})
    validation = parts.get(VALIDATION, [])
    test = parts.get(TEST, [])
    kept = train if stored else _without_groups_of([*validation, *test], train, settings.data)
    labelled, spare = _hide_labels(kept, settings.labelled_examples, random, stored)
    return Splits(labelled, validation, test, spare, held_out, leaked=len(train) - len(kept))


def read_given(settings: FileSettings, part: str, reader: Reader) -> list[Record]:
    """Returns what `--validation_data` or `--test_data` names, if anything."""
    if getattr(settings, f"{part}_data") is None:
        return []
    parts = reader(path := existing(settings, f"{part}_data"))
    if records := parts.get(part) or (len(parts) == 1 and next(iter(parts.values()))):
        return records
    raise InputError(f"--{part}_data={path} has no {part} data.")


def existing(settings: FileSettings, flag: str) -> Path:
    if not (path := getattr(settings, flag)).exists():
        source = settings.data_hint if flag == "data" else ""
        raise InputError(f"--{flag}={path}: no such file or folder. {source}".rstrip())
    return path


def draw(
    records: Sequence[Record], count: int, random: np.random.Generator, every_class: bool = False
) -> tuple[list[Record], list[Record]]:
    """Returns `count` of them, with each class in proportion, and the rest, both in their order.

    With `every_class`, one of each class is drawn before all others.
    """
    labels = [_class_of(record) for record in records]
    order = _order(labels, random)
    if every_class:
        firsts = {labels[index]: index for index in reversed(order)}
        order.sort(key=lambda index: firsts[labels[index]] != index)
    return _parted(records, set(order[:count]))


def hold_out(
    records: Sequence[Record], count: int, random: np.random.Generator
) -> tuple[list[Record], list[Record]]:
    """Returns about `count` of them, in whole groups, and the rest, both in their order.

    Classes are drawn in proportion. Each is in the rest, and if it can be in both, it is.
    """
    labels = [_class_of(record) for record in records]
    left = Counter(labels)
    groups = _groups(records)
    rarest = [min((labels[index] for index in group), key=left.__getitem__) for group in groups]
    groups = [groups[number] for number in _order(rarest, random)]
    chosen: set[int] = set()
    covered: set[str | None] = set()

    def take(group: list[int]) -> None:
        taken = Counter(labels[index] for index in group)
        if all(number < left[label] for label, number in taken.items()):
            left.subtract(taken)
            covered.update(taken)
            chosen.update(group)

    for group in sorted(groups, key=lambda group: max(len(group), count)):  # Too large ones last.
        if any(labels[index] not in covered for index in group):
            take(group)
    for group in groups:
        if group[0] not in chosen and len(chosen) + len(group) / 2 < count:
            take(group)
    return _parted(records, chosen)


def spread(records: Sequence[Record], most: int) -> list[Record]:
    """Returns at most so many, at even gaps, as data may be sorted by class."""
    count = min(most, len(records))
    return [records[index * len(records) // count] for index in range(count)]


def fingerprint(records: Iterable[Record]) -> str:
    """Returns a digest of which examples these are, wherever their data set now lies."""
    digest = hashlib.sha256()
    for record in records:
        content = record.content.name if isinstance(record.content, Path) else record.content
        texts = [each for each in (record.label, content) if isinstance(each, str)]
        digest.update(ascii((record.key, *texts)).encode())
    return digest.hexdigest()[:16]


def _hold_out_new(
    records: Sequence[Record],
    count: int,
    random: np.random.Generator,
    is_known: Callable[[Record], bool],
    leave_half: bool,
) -> tuple[list[Record], list[Record]]:
    """Holds out only records that are not known, and perhaps leaves half for another part."""
    new = [record for record in records if not is_known(record)]
    most = len(new) // 2 if leave_half else len(new)
    chosen = {record[:2] for record in hold_out(new, min(count, most), random)[0]}
    return _parted(records, {i for i, record in enumerate(records) if record[:2] in chosen})


def _class_of(record: Record) -> str | None:
    return record.label if isinstance(record.label, str) else None


def _groups(records: Sequence[Record]) -> list[list[int]]:
    """Returns the indices of each group's records. A record without a group is one of its own."""
    groups = defaultdict(list)
    for index, record in enumerate(records):
        groups[index if record.group is None else record.group].append(index)
    return list(groups.values())


def _order(labels: Sequence[str | None], random: np.random.Generator) -> list[int]:
    """Returns a random order of the indices, in any start of which classes are in proportion."""
    classes = defaultdict(list)
    for index, label in enumerate(labels):
        classes[label].append(index)
    if len(classes) == 1:  # If the same seed once shuffled them, its permutation would undo that.
        (random,) = random.spawn(1)
    turns = np.empty(len(labels))
    for members in classes.values():
        turns[members] = (random.permutation(len(members)) + random.random()) / len(members)
        turns[members[turns[members].argmax()]] += 1  # So that the rest keeps one of each class.
    return np.argsort(turns, kind="stable").tolist()


def _parted(records: Sequence[Record], chosen: set[int]) -> tuple[list[Record], list[Record]]:
    return (
        [record for index, record in enumerate(records) if index in chosen],
        [record for index, record in enumerate(records) if index not in chosen],
    )


def _without_groups_of(
    held_out: Sequence[Record], train: Sequence[Record], source: Path | None
) -> list[Record]:
    """Returns the training records that share no group with the held-out ones."""
    groups = {record.group for record in held_out} - {None}
    if kept := [record for record in train if record.group not in groups]:
        return kept
    raise InputError(
        f"--data={source}: every training example is of a group that is in the held-out data too, "
        f"such as {str(train[0].group)[:50]!r}. Give held-out data of other groups."
    )


def _hide_labels(
    train: list[Record], count: int | None, random: np.random.Generator, stored: bool
) -> tuple[list[Record], list[Record]]:
    """Returns `count` records as they are, and the others without their labels."""
    if not count:
        return train, []
    if count > len(train):
        raise InputError(f"--labelled_examples={count}, but there are {len(train):,} to train on.")
    labelled, spare = draw(train, count, random, every_class=not stored)
    return labelled, [record._replace(label=None) for record in spare]


def _require_apart(parts: Parts) -> None:
    real = functools.cache(os.path.realpath)
    seen = dict[str, str]()
    for part, records in parts.items():
        for record in records:
            if (other := seen.setdefault(f"{real(record.origin)}/{record.key}", part)) != part:
                raise record.refuse(f"is in both the {other} and the {part} data.")
