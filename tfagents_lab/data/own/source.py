"""A user's training, validation and test data, and what a run remembers of them."""

import functools
import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config import imports
from tfagents_lab.config.trainers.supervised import SupervisedSettings
from tfagents_lab.data.own import fetching, npz, reader
from tfagents_lab.data.own.examples import ArrayExamples, Examples, IndexedExamples
from tfagents_lab.data.own.indexed_batches import IndexedBatches
from tfagents_lab.data.own.pipeline import Pipeline
from tfagents_lab.data.own.reader import INPUTS, Reader
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION
from tfagents_lab.data.stream import Batch
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import layouts
from tfagents_lab.plumbing.user_code import as_input_error

_log = logging.getLogger(__name__)

_SCHEMA = "schema.json"
_LABELS = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}


class OwnData:
    """A `Source` that opens each part only once it is asked for, so predicting needs none.

    `objects` are those that the Python API was given, by their flags. The `schema` has the layout
    of the inputs, and fingerprints of what the run trained on and held out.
    """

    def __init__(
        self, settings: SupervisedSettings, objects: Mapping[str, Any], assets: Mapping[str, bytes]
    ) -> None:
        self._settings = settings
        self._objects = objects
        self._stored = _parse(assets[_SCHEMA]) if _SCHEMA in assets else {}
        self._held_out: dict[str, str] = {}
        self._opened: dict[str, dict[str, Reader]] = {}

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        return dict(self._stored) or self._describe_inputs()

    @property
    def assets(self) -> Mapping[str, bytes]:
        return {_SCHEMA: (json.dumps(self.schema, indent=2) + "\n").encode()}

    @property
    def train(self) -> Reader:
        return self._parts[TRAIN]

    @property
    def batch_size(self) -> int:
        return self.train.batch_size

    def blank_inputs(self) -> Any:
        """Returns a batch of zeros like the first that the run saw."""
        blank = {name: tf.zeros(*each) for name, each in self.schema["first_batch"].items()}
        return layouts.from_names(self.schema["layout"], blank)

    def epoch_size(self) -> int:
        """Returns the steps of one pass. Data with no known end has one pass, of all `--steps`."""
        settings = self._settings
        train = self.train
        needs_count = settings.epochs or not settings.steps or settings.epoch_decay != 1
        size = train.counted_size() if needs_count and isinstance(train, Pipeline) else train.size()
        if not size and needs_count:
            raise InputError(
                f"{train.name} has no end, and so no epochs. Give a budget in --steps, which "
                "counts examples, and neither --epochs nor --epoch_decay."
            )
        return size or settings.steps or 0

    def check_if_changed(self) -> None:
        if not isinstance(self.train, Examples):
            self._check_whole_batches()
        self.remember("training data", self.train.fingerprint())
        self.schema["held_out"] = self._held_out

    def remember(self, topic: str, fingerprint: str) -> None:
        """Notes a fact that no flag shows, and refuses to go on unasked if it has changed."""
        is_meant = self._settings.resume or self._settings.resume_from
        if self._stored.get(topic, fingerprint) != fingerprint and not is_meant:
            raise InputError(
                f"{self._settings.run_dir} holds a run with other {topic}. Choose another "
                "--run_dir, or to go on with this, give --resume (resume=True in Python)."
            )
        self.schema[topic] = fingerprint

    def announce(self, steps: float | None = None) -> None:
        train = self.train
        lines = {"Data": f"{train.kind}, in batches of {train.batch_size:,}"}
        for role, nest in reader.as_tensors(train.trial()).items():
            rows = tf.nest.map_structure(lambda leaf: reader.shape_of(leaf[0]), nest)
            lines[role.split()[-1].title()] = str(rows).replace("'", "")
        lines["Examples"] = ", ".join(
            _count(part, _LABELS[name]) for name, part in self.all_parts().items()
        )
        if steps:
            epochs = (
                f"{round(steps / size, 2):,g} epochs, which are " if (size := train.size()) else ""
            )
            lines["Budget"] = f"{epochs}{round(steps):,} steps"
        for topic, text in lines.items():
            _log.info("%-12s %s", f"{topic}:", text)
        if not self.validation_records():
            _log.info("With no validation data, the latest checkpoint counts as the best.")

    def training_batches(self, positions: range, unlabelled: int = 0) -> Iterator[Batch]:
        return map(reader.as_tensors, self.train.training(positions, self._settings.seed))

    def all_parts(self) -> dict[str, Reader]:
        found = {TRAIN: self.train, VALIDATION: self._part(VALIDATION), TEST: self._part(TEST)}
        return {name: part for name, part in found.items() if part}

    def validation_records(self) -> Reader | None:
        return self._part(VALIDATION)

    def validation_fingerprint(self) -> str:
        return part.fingerprint() if (part := self.validation_records()) else ""

    def test_records(self) -> Reader:
        if part := self._part(TEST):
            return part
        raise InputError("This run has no test data. Give --test_data.")

    def _part(self, name: str) -> Reader | None:
        if not getattr(self._settings, flag := f"{name}_data"):
            return self._parts.get(name)
        parts = self._open(flag)
        if name not in parts and len(parts) > 1:
            raise InputError(f"--{flag}={getattr(self._settings, flag)} has no {name} data.")
        if (part := parts.get(name) or next(iter(parts.values()))).is_endless:
            raise InputError(f"{part.name} has no end, so it cannot be scored.")
        return part

    @functools.cached_property
    def _parts(self) -> dict[str, Reader]:
        """The parts of `--data`. One that the run once drew stays out of training for good."""
        settings = self._settings
        if not settings.data:
            raise InputError(
                "Give --data, or pass data= to api.train. See docs/how-to/supervised.md."
            )
        parts = dict(self._open("data"))
        if not (train := parts.get(TRAIN)):
            raise InputError(f"--data={settings.data} has no training data.")
        if not isinstance(train, Examples):
            return parts
        total = train.size()
        random = np.random.default_rng(settings.split_seed)
        drawn_before = self._stored.get("held_out", {})
        for name, share in {
            TEST: settings.test_share,
            VALIDATION: settings.validation_share,
        }.items():
            is_given = getattr(settings, f"{name}_data")
            if not share or name in parts or (is_given and name not in drawn_before):
                continue
            if (count := max(1, round(share * total))) >= train.size():
                raise InputError(
                    f"{train.name} has {total} example(s), and none is left to train on. Add "
                    "some, or set --validation_share=0 and --test_share=0."
                )
            parts[name], train = train.split(count, random)
            self._held_out[name] = parts[name].fingerprint()
            if self._stored and not is_given and drawn_before.get(name) != self._held_out[name]:
                raise InputError(
                    f"The {name} examples are not those that this run held out, so it may have "
                    "trained on them: the data, or a flag that splits it, has changed. Change it "
                    f"back, give --{name}_data, or start a new run."
                )
        return parts | {TRAIN: train}

    def _open(self, flag: str) -> dict[str, Reader]:
        if flag not in self._opened:
            value = getattr(self._settings, flag)
            name = (
                f"The {flag.replace('_', ' ')}"
                if value == imports.FROM_PYTHON
                else f"--{flag}={value}"
            )
            with as_input_error(f"{name} cannot be read"):
                found = npz.read(value) if isinstance(value, Path) else {TRAIN: self._object(flag)}
                self._opened[flag] = {
                    part: _reader(
                        f"{name} ({part})" if len(found) > 1 else name,
                        each,
                        self._settings.batch_size,
                    )
                    for part, each in found.items()
                }
        return self._opened[flag]

    def _object(self, flag: str) -> Any:
        with fetching.seeded(self._settings.split_seed, *flag.encode()):
            found = imports.user_object(flag, getattr(self._settings, flag), self._objects[flag])
            return found() if callable(found) else found

    def _describe_inputs(self) -> dict[str, Any]:
        inputs = reader.as_tensors(self.train.trial()[INPUTS])
        layout = layouts.leaf_names(inputs, "inputs")
        names = tf.nest.flatten(layout)
        leaves = zip(names, tf.nest.flatten(inputs), strict=True)
        return {
            "layout": layout,
            "first_batch": {name: [leaf.shape.as_list(), leaf.dtype.name] for name, leaf in leaves},
            "shapes": dict(zip(names, self.train.input_shapes(), strict=True)),
        }

    def _check_whole_batches(self) -> None:
        """Refuses the flags that a source of whole batches has no use for."""
        settings = self._settings
        train = self.train
        idle = [flag for flag in ("validation_share", "test_share") if getattr(settings, flag)]
        idle += ["split_seed"] * (settings.data == imports.FROM_PYTHON)
        idle += ["batch_size"] * (settings.batch_size != train.batch_size)
        settings.refuse(idle, f"{train.kind}, which comes in whole batches")
        if isinstance(train, IndexedBatches) and (opening := train.opening()):
            first = self.schema.setdefault("opening", opening)
            if self._stored and (first != opening or opening == fetching.UNREPEATABLE):
                _log.warning(
                    "%s does not give the batches that it gave before, so this resume is not "
                    "exact. Seed it, or let it draw from np.random in its hooks and __getitem__.",
                    train.name,
                )


def _reader(name: str, source: Any, batch_size: int) -> Reader:
    if isinstance(source, tf.data.Dataset):
        return Pipeline(name, source)
    if isinstance(source, keras.utils.PyDataset):
        return IndexedBatches(name, source)
    is_short_list = isinstance(source, list) and len(source) <= len(reader.ROLES)
    if isinstance(source, tuple | Mapping) or is_short_list or hasattr(source, "__array__"):
        return ArrayExamples(name, source, batch_size)
    if hasattr(source, "__getitem__") and hasattr(source, "__len__"):
        return IndexedExamples(name, source, batch_size)
    raise InputError(
        f"{name} is a {type(source).__name__}. Expected (inputs, targets), an object with __len__ "
        "and __getitem__, or a tf.data.Dataset, which from_generator makes of a generator."
    )


def _count(part: Reader, label: str) -> str:
    if not (size := part.size()):
        return f"uncounted {label} batches"
    if isinstance(part, Examples):
        return f"{size:,} {label}"
    return f"{size // part.batch_size:,} {label} batches"


def _parse(content: bytes) -> dict[str, Any]:
    try:
        schema = json.loads(content)
        return schema | {key: schema[key] for key in ("layout", "first_batch", "shapes")}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(
            f"The run's assets/{_SCHEMA} is damaged, or another trainer's. Choose another "
            "--run_dir, or delete the file to have it made again from the data."
        ) from None
