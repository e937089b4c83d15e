"""Behaviour cloning (Pomerleau, 1989): fit the actions of recorded episodes."""

import dataclasses
import functools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.imitation import CloningSettings
from tfagents_lab.demonstrations import sources
from tfagents_lab.demonstrations.store import Demonstrations, Drawn, Sequences
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import (
    Collected,
    Evaluation,
    Scalars,
    State,
    Validation,
    Worker,
)
from tfagents_lab.runtime.streams import Stream
from tfagents_lab.trainers.base.imitation import ImitationTrainer, Lessons, generator
from tfagents_lab.worlds.demonstrated import DemonstratedWorld
from tfagents_lab.worlds.world import World

with extras.needed("imitation"):
    from minari.serialization import deserialize_space, serialize_space

_log = logging.getLogger(__name__)

_FACTS = "demonstrations.json"  # Among the run's assets: their checksum, and any spaces.
_UPDATES_PER_CALL = 16  # A call from Python costs more than a small update does.
_BYTES_PER_CALL = 2**26


class Cloning(ImitationTrainer):
    """Its step counts the demonstrated steps that it has learnt from.

    The demonstrations are read only for training and for scores, so a policy loads without them.
    """

    settings_class = CloningSettings
    settings: CloningSettings

    def __init__(
        self,
        settings: CloningSettings,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        **objects: Any,
    ) -> None:
        self.settings = settings
        self._facts = json.loads((assets or {}).get(_FACTS, "{}"))
        self._has_env = bool(settings.env or settings.world.validation_env)
        if not settings.env:
            if not assets:
                self._facts["spaces"] = list(map(serialize_space, sources.spaces_of(self._sources)))
            objects["spaces"] = tuple(map(deserialize_space, self._facts["spaces"]))
        if not assets and (texts := set(sources.texts_of(self._sources))):
            known = Vocabulary.among(source_assets or {}, final=False) or Vocabulary()
            vocabulary = known.extended(texts, settings.world.text_length)
            objects["vocabulary"] = dataclasses.replace(vocabulary, final=not settings.env)
        super().__init__(settings, assets=assets, source_assets=source_assets, **objects)
        self.headlines = {"loss": "Loss"}
        self.plotted = ("Loss", "Validation Loss")
        self._lessons = Compiled(
            lambda drawn: Lessons(self.labelled(drawn), self.moments_of(drawn))
        )
        self._totals = Compiled(self._sums)

    def world_class(self) -> type[World]:
        return super().world_class() if self.settings.env else DemonstratedWorld

    def prepare(self) -> None:
        self._demonstrations.announce()
        validation, test, training = (part.episodes for part in self._parts)
        counts = f"{training:,} to train on, {validation:,} to validate, {test:,} to test"
        _log.info("%-12s %s", "Split:", counts)
        self.world.announce("Observation", "Actions")
        if not (validation or self._has_env):
            _log.warning("No episode without a copy is left to hold out, so nothing is validated.")

    def epoch_size(self) -> int:
        return self._parts[-1].steps

    def make_worker(self, index: int) -> Worker:
        return _Loader(self, index)

    def load(self, seed: tf.Tensor) -> tuple[Lessons, int]:
        """Returns random batches for several updates, and the number of their steps."""
        drawn = self._parts[-1].draw(generator(seed), self._shape, self.policy.memory_size > 0)
        return self._lessons(tf.nest.map_structure(tf.constant, drawn)), drawn.valid.size

    def learn(self, experiences: Sequence[Lessons], step: int) -> list[Scalars]:
        epoch = Scalars.of({"Epoch": step / self.epoch_size()})
        return [*self.learn_lessons(experiences, step), epoch]

    def validate(self) -> Validation | None:  # type: ignore[override]
        """The score is the return if there is an environment, and else minus the held-out loss."""
        figures = self._score(self._parts[0])
        named = {f"Validation {name.title()}": value for name, value in figures.items()}
        scalars = [Scalars.of(named)] if named else []
        if self._has_env:
            played = super().validate()
            return dataclasses.replace(played, scalars=[*played.scalars, *scalars])
        return Validation(-figures["loss"], scalars) if figures else None

    def validation_rules(self) -> str:
        return super().validation_rules() if self._has_env else "held-out loss"

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        played = super().evaluate(episodes, videos) if self._has_env else Evaluation({}, {})
        if not self.settings.test_share and self._has_env:
            return played
        if not (figures := self._score(self._parts[1])) and not self._has_env:
            raise InputError(
                "No episode was held out for a test. To play episodes, give --validation_env."
            )
        return dataclasses.replace(played, summary={**played.summary, **figures})

    def assets(self) -> Mapping[str, bytes]:
        if "checksum" not in self._facts:
            _ = self._demonstrations  # Reading them notes it.
        return {**super().assets(), _FACTS: json.dumps(self._facts).encode()}

    @functools.cached_property
    def _sources(self) -> list[Any]:
        return sources.open_all(self.settings.demonstrations)

    @functools.cached_property
    def _demonstrations(self) -> Demonstrations:
        found = Demonstrations(self._sources, self.world.observations, self.world.actions)
        del self._sources  # Which may hold an unpacked copy.
        checksum = found.fingerprint()
        if self._facts.setdefault("checksum", checksum) != checksum:
            raise InputError(
                "The demonstrations are not those that this run was trained on, so other episodes "
                "would be held out. To learn from these, start a new run with --init_from."
            )
        return found

    @functools.cached_property
    def _length(self) -> int:
        """The steps in one row of a batch."""
        longest = int(self._demonstrations.lengths.max()) if self.policy.memory_size else 1
        return min(longest, self.settings.sequence_steps)

    @functools.cached_property
    def _parts(self) -> list[Sequences]:
        """The episodes of validation, of the test and of training."""
        settings = self.settings
        shares = settings.validation_share, settings.test_share
        parts = self._demonstrations.split(shares, settings.split_seed)
        return [self._demonstrations.sequences(part, self._length) for part in parts]

    @functools.cached_property
    def _shape(self) -> tuple[int, int]:
        """The updates in one call, and the rows of each. Large pictures come fewer at a time."""
        rows = max(1, self.settings.batch_size // self._length)
        step = sum(array.nbytes for array in self._demonstrations.at(np.arange(1))[0].values())
        fitting = _BYTES_PER_CALL // (step * rows * self._length)
        return max(1, min(_UPDATES_PER_CALL, fitting)), rows

    def _score(self, part: Sequences) -> dict[str, float]:
        """Returns the mean loss over a part, and how often the likeliest action is the expert's."""
        if not part.steps:
            return {}
        batches = part.each(4 * self._shape[1], self.policy.memory_size > 0)
        sums = sum(self._totals(tf.nest.map_structure(tf.constant, each)) for each in batches)
        names = ["loss", "accuracy"][: 1 + bool(self.world.actions.sizes)]
        return dict(zip(names, (np.asarray(sums) / part.steps).tolist(), strict=False))

    def _sums(self, drawn: Drawn) -> tf.Tensor:
        distribution = self.policy.distribution
        outputs, advice, valid = self.outputs(self.labelled(drawn))
        likeliest = distribution.label(distribution.sample(outputs, tf.zeros([])))
        agrees = tf.cast(tf.reduce_all(likeliest == advice.policy, axis=-1), tf.float32)
        figures = distribution.imitation_loss(outputs, advice.policy), agrees
        return tf.stack([tf.reduce_sum(tf.where(valid, each, 0.0)) for each in figures])


class _Loader(Worker):
    def __init__(self, trainer: Cloning, index: int) -> None:
        self._trainer = trainer
        self._stream = Stream(trainer.settings.seed, index)

    def collect(self, state: State, step: int) -> Collected:
        lessons, steps = self._trainer.load(self._stream.seed(step))
        return Collected(steps, lessons, state)

    def close(self) -> None:
        self._trainer.world.cancel_scoring()
