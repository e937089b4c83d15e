"""What all data sets share: their splits, the check before training, and their batches."""

import abc
import concurrent.futures
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.data.files import FileSettings
from tfagents_lab.data import copies, listing, splits, stream, summary, trained_on
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import TEST, Parts, Record
from tfagents_lab.data.splits import Splits
from tfagents_lab.data.stream import Batch, Example
from tfagents_lab.errors import InputError

_SCHEMA = "schema.json"
_LABELLED, _UNLABELLED, _AUGMENTATION = range(3)  # Each has random numbers of its own.
_READERS = 4
_SURVEYED_AT_ONCE = 256
_RULES = 2  # The edition of the rules for reading and splitting. The first release's has no number.
_SOURCES = ("data", "validation_data", "test_data", "unlabelled_data")

Random = np.random.Generator
_Check = Callable[[Record, Any], None]


class Dataset(abc.ABC):
    """A data set's records and batches, with its `schema`: what a network must know of the data.

    A new run works the schema out, and keeps it among its `assets`. Given those, files are read
    only once they are asked for, so predicting needs none of the data. `source_assets` are those
    of the run that `--init_from` names.
    """

    schema_keys: tuple[str, ...]  # What every schema has of that which `describe` returns.

    def __init__(
        self,
        settings: FileSettings,
        assets: Mapping[str, bytes],
        source_assets: Mapping[str, bytes] | None = None,
    ) -> None:
        self.settings = settings
        self.assets = dict(assets)
        if inherited := (source_assets or {}).get(trained_on.OWN):
            self.assets |= dict.fromkeys([trained_on.OWN, trained_on.INHERITED], inherited)
        self._digests: dict[tuple[Path, str | int], int] = {}
        self.schema = _parse(assets[_SCHEMA], self.schema_keys) if _SCHEMA in assets else {}
        self.reading = Reading(stored=bool(self.schema) and "rules" not in self.schema)
        self._skipped: set[str] = set(self.schema.get("skipped", ()))
        self._found: dict[Path, Parts] = {}
        self._screening = False
        if not self.schema:
            self._screen(describing=True)

    @abc.abstractmethod
    def read(self, path: Path) -> Parts:
        """Returns the labelled records there. It tells `self.reading` of all else that it finds."""

    @abc.abstractmethod
    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]: ...

    def inspect(self, record: Record) -> Any:
        """Decodes a record's files, and returns a few facts for `describe` and `check`."""
        return None

    @abc.abstractmethod
    def describe(self, facts: Sequence[Any]) -> dict[str, Any]:
        """Returns the schema, from the facts of `splits.labelled`."""

    @abc.abstractmethod
    def check(self, record: Record, facts: Any) -> None:
        """Raises if a record does not fit the schema."""

    def check_input(self, record: Record, facts: Any) -> None:  # noqa: B027 (optional)
        """Raises if the network cannot predict on a record, which has no label."""

    @abc.abstractmethod
    def example(self, record: Record, random: Random | None) -> Example:
        """Returns the network's `inputs` and their target. With `random`, they may be augmented."""

    @abc.abstractmethod
    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        """Returns the inputs with an augmentation that leaves their target as it is."""

    def teachers_view(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        """Returns the inputs as a mean teacher sees them: perturbed less than for its student."""
        return inputs

    def files_of(self, record: Record) -> Iterable[Path]:
        """Returns the files that a record is made from. Those of no record are named as unused."""
        return [record.path, record.content] if isinstance(record.content, Path) else [record.path]

    def digest(self, record: Record) -> int:
        """Returns a number that only copies of a record's input share."""
        return copies.digest(record)

    def copies_among(self, records: Sequence[Record], originals: Sequence[Record]) -> list[bool]:
        """Says of each record whether its input is also that of one of the originals."""
        return copies.among(records, originals)

    def overview(self) -> dict[str, str]:
        """Returns what a starting run says of this kind of data, by topics such as `Images`."""
        return {}

    def order(self, seed: Sequence[int]) -> stream.Order:
        return stream.Order(len(self.splits.train), seed)

    def reading_order(self, records: Sequence[Record]) -> np.ndarray:
        """Returns the order in which the records make the cheapest batches."""
        return np.arange(len(records))

    @functools.cached_property
    def splits(self) -> Splits:
        drawn_before = self.schema.get("held_out", ())
        inherited = trained_on.read(self.assets, trained_on.INHERITED)
        is_known = (lambda record: self._digest(record) in inherited) if inherited else None
        found = splits.read(self.settings, self._parts, drawn_before, self.reading.stored, is_known)
        if not self.reading.stored:
            found = self._kept_apart(found)
        if not self._screening:
            self.reading.settle(self.settings.skip_bad)
            self._require_same_held_out(found)
        return found

    @functools.cached_property
    def unlabelled(self) -> list[Record]:
        """The records of `--unlabelled_data`."""
        if getattr(self.settings, "unlabelled_data", None) is None:
            return []
        return self._kept(self.read_unlabelled([splits.existing(self.settings, "unlabelled_data")]))

    @property
    def batch_size(self) -> int:
        return self.settings.batch_size

    def epoch_size(self) -> int:
        return len(self.splits.train)

    def validation_records(self) -> list[Record]:
        return self.splits.validation

    def validation_fingerprint(self) -> str:
        return splits.fingerprint(self.splits.validation)

    def test_records(self) -> list[Record]:
        if given := splits.read_given(self.settings, TEST, self._parts):
            new = self._unknown(sound := self._sound(given, self.check))
            known = len(sound) - len(new)
        else:
            new, known = self.splits.test, self.splits.known
        if new:
            summary.warn_of_known(known)
            return new
        if known:
            raise InputError(
                "The weights have learnt from all of the test examples. Give other --test_data, "
                "or use `predict` to see the outputs for these."
            )
        raise InputError("This run has no test data. Give --test_data.")

    def records_to_predict(self, paths: Sequence[Path]) -> list[Record]:
        """Returns the unlabelled records there, once all are known to decode."""
        return self._sound(self.read_unlabelled(paths), self.check_input)

    def check_if_changed(self) -> None:
        """Decodes every file again on a resume, but only if their list has changed."""
        if self.schema["checked"] != self._fingerprint():
            self._screen(describing=False)

    def announce(self, steps: float | None = None) -> None:
        """Logs what was read, how it is split, and how many epochs a budget of `steps` is."""
        notes = {topic: "; ".join(texts) for topic, texts in self.reading.notes.items()}
        if self._skipped:
            notes["Left out"] = f"{len(self._skipped):,} bad example(s), by --skip_bad"
        summary.log(notes | self.overview(), self.splits, len(self.unlabelled), steps)

    def batches(self, records: Sequence[Record]) -> Iterator[Batch]:
        """Yields each record once, in order, and without augmentation."""
        size = self.settings.batch_size

        def load(start: int) -> Example:
            return stream.stacked(
                [self.example(each, None) for each in records[start : start + size]]
            )

        return stream.prefetched(load, range(0, len(records), size))

    def training_batches(self, positions: range, unlabelled: int = 0) -> Iterator[Batch]:
        """Yields the batches that begin at these positions of the training sequence.

        Each also has `unlabelled` inputs from all there are, both `plain` and `perturbed`.
        """
        seed = self.settings.seed
        size = self.settings.batch_size
        train = self.splits.train
        pool = [*train, *self.splits.spare, *self.unlabelled] if unlabelled else []
        order = self.order([seed, _LABELLED])
        pool_order = stream.Order(len(pool), [seed, _UNLABELLED])

        def load(start: int) -> Example:
            random = np.random.default_rng([seed, _AUGMENTATION, start])
            examples = []
            for position in range(start, start + size):
                example = self.example(train[order[position]], random)
                examples.append(example | {"inputs": self.perturbed(example["inputs"], random)})
            views = []
            for position in range(first := start * unlabelled // size, first + unlabelled):
                plain = self.example(pool[pool_order[position]], random)["inputs"]
                perturbed = self.perturbed(plain, random)
                views.append({"plain": self.teachers_view(plain, random), "perturbed": perturbed})
            return stream.stacked(examples) | (stream.stacked(views) if views else {})

        return stream.prefetched(load, positions)

    def _parts(self, path: Path) -> Parts:
        """Reads a path once, and returns its records but for those that the run leaves out."""
        if path not in self._found:
            self._found[path] = self.read(path)
            if path.is_dir():
                records = (each for part in self._found[path].values() for each in part)
                used = {file for record in records for file in self.files_of(record)}
                given = [each for each in self._sources().values() if each != path]
                listing.name_unused(path, [*used, *self.reading.accounted, *given])
        return {part: self._kept(records) for part, records in self._found[path].items()}

    def _screen(self, describing: bool) -> None:
        """Decodes and checks every record, and splits the data as if the bad ones were absent."""
        facts: dict[tuple[Path, str | int], Any] = {}
        self._screening = True
        try:
            while bad := self._bad_records(facts, describing):
                self._skipped.update(map(self._name, bad))
                self._forget()
        except InputError:  # Bad files may be its cause.
            self.reading.settle(self.settings.skip_bad)
            raise
        finally:
            self._screening = False
        self.reading.settle(self.settings.skip_bad)
        if describing:
            self.schema |= {"rules": _RULES, "held_out": self.splits.held_out}
        self._require_same_held_out(self.splits)
        self.schema |= {"checked": self._fingerprint(), "skipped": sorted(self._skipped)}
        if not self.reading.stored:
            self._note_training_examples()
        self.assets[_SCHEMA] = (json.dumps(self.schema, indent=2) + "\n").encode()

    def _bad_records(
        self, facts: dict[tuple[Path, str | int], Any], describing: bool
    ) -> list[Record]:
        """Returns those that do not decode, or else those that do not fit. It adds to `facts`."""
        records = [*self.splits.labelled, *self.splits.spare, *self.unlabelled]
        fresh = [record for record in records if record[:2] not in facts]
        facts.update(zip((record[:2] for record in fresh), self._survey(fresh), strict=True))
        if bad := [r for r in fresh if not self._passes(r, facts[r[:2]], lambda *_: None)]:
            return bad
        if describing:
            self.schema = self.describe([facts[record[:2]] for record in self.splits.labelled])
        return [each for each in records if not self._passes(each, facts[each[:2]], self.check)]

    def _sound(self, records: Sequence[Record], check: _Check) -> list[Record]:
        """Returns the records that decode and pass the check. It reports the others together."""
        pairs = zip(records, self._survey(records), strict=True)
        sound = [record for record, facts in pairs if self._passes(record, facts, check)]
        self.reading.settle(self.settings.skip_bad)
        if not sound:
            raise InputError("--skip_bad leaves no example.")
        return sound

    def _passes(self, record: Record, facts: Any, check: _Check) -> bool:
        try:
            if isinstance(facts, InputError):
                raise facts
            check(record, facts)
        except InputError as error:
            self.reading.reject(error)
            return False
        return True

    def _survey(self, records: Sequence[Record]) -> list[Any]:
        """Returns each record's facts, or in their place the error that it raised."""

        def inspect(record: Record) -> Any:
            try:
                return self.inspect(record)
            except InputError as error:
                return InputError(str(error))  # Its traceback would keep the decoded file.

        facts: list[Any] = []
        shared: dict[Any, Any] = {}  # Most are alike, and are kept once.
        with concurrent.futures.ThreadPoolExecutor(_READERS) as threads:
            for start in range(0, len(records), _SURVEYED_AT_ONCE):
                some = records[start : start + _SURVEYED_AT_ONCE]
                in_memory = isinstance(some[0].content, np.ndarray | str)
                found = map(inspect, some) if in_memory else threads.map(inspect, some)
                facts += [shared.setdefault(each, each) for each in found]
        return facts

    def _kept_apart(self, found: Splits) -> Splits:
        """Drops held-out examples that were once trained on, and training copies of the others."""
        validation = self._unknown(found.validation)
        test = self._unknown(found.test)
        known = len(found.validation) + len(found.test) - len(validation) - len(test)
        copied = self.copies_among(found.train, [*validation, *test])
        if all(copied):
            raise InputError(
                f"--data={self.settings.data}: every training example is held out too. Give "
                "held-out data of other examples."
            )
        return dataclasses.replace(
            found,
            train=[each for each, is_copy in zip(found.train, copied, strict=True) if not is_copy],
            validation=validation,
            test=test,
            leaked=found.leaked + sum(copied),
            known=known,
        )

    def _unknown(self, records: list[Record]) -> list[Record]:
        """Returns those that the weights have not learnt from."""
        known = trained_on.read(self.assets, trained_on.OWN)
        return [each for each in records if self._digest(each) not in known] if known else records

    def _note_training_examples(self) -> None:
        parts = self.splits
        learnt = set(map(self._digest, parts.train))
        # A class that is all copies of one image has it in every part, of which the run warns.
        learnt -= set(map(self._digest, [*parts.validation, *parts.test]))
        learnt |= trained_on.read(self.assets, trained_on.OWN)
        self.assets[trained_on.OWN] = trained_on.to_bytes(learnt)

    def _digest(self, record: Record) -> int:
        if record[:2] not in self._digests:
            self._digests[record[:2]] = self.digest(record)
        return self._digests[record[:2]]

    def _require_same_held_out(self, found: Splits) -> None:
        trained_without = self.schema.get("held_out", found.held_out)
        for part, fingerprint in found.held_out.items():
            if trained_without.get(part) != fingerprint:
                raise InputError(
                    f"The {part} examples are not those that this run held out, so it may have "
                    f"trained on them: {self.settings.data} or a flag that splits it has changed. "
                    f"Change it back, give --{part}_data, or start a new run."
                )

    def _kept(self, records: list[Record]) -> list[Record]:
        if not self._skipped:
            return records
        return [record for record in records if self._name(record) not in self._skipped]

    def _name(self, record: Record) -> str:
        """Returns a name for a record that holds wherever its data set is moved."""
        origin = str(record.origin)
        roots = {flag: str(path) for flag, path in self._sources().items()}
        flag = max(roots, key=lambda flag: origin.startswith(roots[flag]) * len(roots[flag]))
        return f"{flag}:{os.path.relpath(origin, roots[flag])}/{record.key}"

    def _sources(self) -> dict[str, Path]:
        return {flag: path for flag in _SOURCES if (path := getattr(self.settings, flag, None))}

    def _forget(self) -> None:
        """Drops all that was worked out from the records, so that it is worked out again."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), functools.cached_property):
                delattr(self, name)

    def _fingerprint(self) -> str:
        return splits.fingerprint([*self.splits.labelled, *self.splits.spare, *self.unlabelled])


def _parse(content: bytes, keys: Sequence[str]) -> dict[str, Any]:
    try:
        schema = json.loads(content)
        required = {key: schema[key] for key in (*keys, "held_out", "checked")}
        return schema | required | {"skipped": [str(name) for name in schema.get("skipped", ())]}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(
            f"The run's assets/{_SCHEMA} is damaged, or another trainer's. Choose another "
            "--run_dir, or delete the file to have it made again from the data."
        ) from None
