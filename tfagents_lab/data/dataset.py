"""What all data sets share: their splits, the check before training, and their batches."""

import abc
import concurrent.futures
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.trainers.data import DataSettings
from tfagents_lab.data import splits, stream
from tfagents_lab.data.records import TEST, Parts, Record
from tfagents_lab.data.stream import Batch, Example
from tfagents_lab.errors import InputError

_SCHEMA = "schema.json"
_LABELLED, _UNLABELLED, _AUGMENTATION = range(3)  # Each has random numbers of its own.
_READERS, _SURVEYED_AT_ONCE = 4, 256

Random = np.random.Generator


class Dataset(abc.ABC):
    """Its `schema` is what a network must know of the data, such as the classes.

    A new run finds that out, and keeps it among its `assets`. Given those, files are read only
    once they are asked for, so predicting needs none of the data.
    """

    schema_keys: tuple[str, ...]  # What `describe` returns.

    def __init__(self, settings: DataSettings, assets: Mapping[str, bytes]) -> None:
        self.settings, self.assets = settings, dict(assets)
        self.schema: dict[str, Any] = (
            _parse(assets[_SCHEMA], self.schema_keys) if _SCHEMA in assets else {}
        )
        if not self.schema:
            facts = self._survey(self.splits.labelled)
            self.schema = self.describe(facts) | {"held_out": self.splits.held_out}
            self._check(facts)
            self.schema["checked"] = self._fingerprint()
            self.assets[_SCHEMA] = (json.dumps(self.schema, indent=2) + "\n").encode()

    @abc.abstractmethod
    def read(self, path: Path) -> Parts:
        """The labelled records there."""

    @abc.abstractmethod
    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]: ...

    def inspect(self, record: Record) -> Any:
        """Decodes its files, which may raise. Returns a few facts for `describe` and `check`."""
        return None

    @abc.abstractmethod
    def describe(self, facts: Sequence[Any]) -> dict[str, Any]:
        """The schema, from the facts of `splits.labelled`."""

    @abc.abstractmethod
    def check(self, record: Record, facts: Any) -> None:
        """Raises if it does not fit the schema."""

    @abc.abstractmethod
    def example(self, record: Record, random: Random | None) -> Example:
        """The network's `inputs`, and their target. With `random`, both may be augmented."""

    @abc.abstractmethod
    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        """Augmentation that leaves the target as it is."""

    def order(self, seed: Sequence[int]) -> stream.Order:
        return stream.Order(len(self.splits.train), seed)

    def reading_order(self, records: Sequence[Record]) -> np.ndarray:
        """In which they make the cheapest batches."""
        return np.arange(len(records))

    @functools.cached_property
    def splits(self) -> splits.Splits:
        found = splits.read(self.settings, self.read, self.schema.get("held_out", ()))
        trained_without = self.schema.get("held_out", found.held_out)
        for part, fingerprint in found.held_out.items():
            if trained_without.get(part) != fingerprint:
                raise InputError(
                    f"The {part} examples are not those that this run held out, so it may have "
                    f"trained on them: {self.settings.data} or a flag that splits it has changed. "
                    f"Change it back, give --{part}_data, or start a new run."
                )
        return found

    @functools.cached_property
    def unlabelled(self) -> list[Record]:
        """Of `--unlabelled_data`."""
        if getattr(self.settings, "unlabelled_data", None) is None:
            return []
        return self.read_unlabelled([splits.existing(self.settings, "unlabelled_data")])

    def test_records(self) -> list[Record]:
        if records := splits.read_given(self.settings, TEST, self.read) or self.splits.test:
            return records
        raise InputError("This run has no test data. Give --test_data.")

    def check_if_changed(self) -> None:
        """A resume does not decode every file again, unless their list has changed."""
        if self.schema["checked"] != self._fingerprint():
            self._check(self._survey(self.splits.labelled))

    def batches(self, records: Sequence[Record]) -> Iterator[Batch]:
        """Each record once, in order, and as it is."""
        size = self.settings.batch_size

        def load(start: int) -> Example:
            return stream.stacked(
                [self.example(each, None) for each in records[start : start + size]]
            )

        return stream.prefetched(load, range(0, len(records), size))

    def training_batches(self, positions: range, unlabelled: int = 0) -> Iterator[Batch]:
        """The batches that begin at these positions of the training sequence.

        Each also has `unlabelled` inputs from all there are, both `plain` and `perturbed`.
        """
        seed, size, train = self.settings.seed, self.settings.batch_size, self.splits.train
        pool = [*train, *self.splits.spare, *self.unlabelled] if unlabelled else []
        order, pool_order = (
            self.order([seed, _LABELLED]),
            stream.Order(len(pool), [seed, _UNLABELLED]),
        )

        def load(start: int) -> Example:
            random, examples = np.random.default_rng([seed, _AUGMENTATION, start]), []
            for position in range(start, start + size):
                example = self.example(train[order[position]], random)
                examples.append(example | {"inputs": self.perturbed(example["inputs"], random)})
            views = []
            for position in range(first := start * unlabelled // size, first + unlabelled):
                plain = self.example(pool[pool_order[position]], random)["inputs"]
                views.append({"plain": plain, "perturbed": self.perturbed(plain, random)})
            return stream.stacked(examples) | (stream.stacked(views) if views else {})

        return stream.prefetched(load, positions)

    def _survey(self, records: Sequence[Record]) -> list[Any]:
        facts: list[Any] = []
        shared: dict[Any, Any] = {}  # Most are alike, and are kept once.
        with concurrent.futures.ThreadPoolExecutor(_READERS) as threads:
            for start in range(0, len(records), _SURVEYED_AT_ONCE):
                some = records[start : start + _SURVEYED_AT_ONCE]
                in_memory = isinstance(some[0].content, np.ndarray | str)
                found = map(self.inspect, some) if in_memory else threads.map(self.inspect, some)
                facts += [shared.setdefault(each, each) for each in found]
        return facts

    def _check(self, facts: Sequence[Any]) -> None:
        for records, found in [
            (self.splits.labelled, facts),
            (others := [*self.splits.spare, *self.unlabelled], self._survey(others)),
        ]:
            for record, its in zip(records, found, strict=True):
                self.check(record, its)

    def _fingerprint(self) -> str:
        return splits.fingerprint([*self.splits.labelled, *self.splits.spare, *self.unlabelled])


def _parse(content: bytes, keys: Sequence[str]) -> dict[str, Any]:
    try:
        schema = json.loads(content)
        return {key: schema[key] for key in (*keys, "held_out", "checked")}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(
            f"The run's assets/{_SCHEMA} is damaged, or another trainer's. Choose another "
            "--run_dir, or delete the file to have it made again from the data."
        ) from None
