"""What the trainers on labelled data share: one train step, and one pass over held-out data.

With `--mean_teacher` (Tarvainen and Valpola, 2017), a moving average of the network's weights and
statistics predicts on plain inputs, and the network learns to agree with it on perturbed ones.
"""

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.data import DataSettings, TeacherSettings
from tfagents_lab.data import splits
from tfagents_lab.data.dataset import Dataset
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.losses import consistency
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater, require_finite
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import (
    Evaluation,
    Scalars,
    Validation,
)
from tfagents_lab.trainers.base.on_data import DataTrainer


@dataclasses.dataclass(frozen=True)
class Model:
    """The network in inference, with its own weights or with the teacher's."""

    name: str
    infer: Callable[[tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Report(Evaluation):
    images: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)


class SupervisedTrainer(DataTrainer):
    tags: ClassVar[Mapping[str, str]]  # A metric's name in the logs. The first is the score.
    ragged: ClassVar[bool] = False  # Whether batches differ in length.

    def __init__(self, settings: DataSettings, dataset: Dataset) -> None:
        super().__init__(settings, dataset)
        with keras.name_scope("network"):
            self.network = self.build_network()
        self.updater = Updater(self.network.trainable_weights, settings)
        self.teacher: TargetWeights | None = None
        self.models = [self._model("student", contextlib.nullcontext)]  # The first predicts.
        self._consistency_weight, self._ramp = 0.0, 0.0
        if isinstance(settings, TeacherSettings) and settings.mean_teacher:
            self.teacher = TargetWeights(self.network.weights, 1, 1 - settings.teacher_decay)
            self.models.insert(0, self._model("teacher", self.teacher.in_use))
            self._consistency_weight, self._ramp = (
                settings.consistency_weight,
                settings.consistency_ramp,
            )
            if settings.consistency_weight:
                self.unlabelled_batch_size = settings.unlabelled_batch_size or settings.batch_size
        self._metric, tag = next(iter(self.tags.items()))
        self.headlines, self.plotted = {"loss": "Loss", self._metric: tag}, ("Loss", tag)
        self._train = Compiled(self._step, any_shape=self.ragged)

    @abc.abstractmethod
    def build_network(self) -> keras.Model: ...

    @abc.abstractmethod
    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        """A training batch's `loss`, and any of the metrics in `tags`."""

    @abc.abstractmethod
    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        """Its summary has the `loss` and the score."""

    def infer(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.network(inputs, training=False)

    def final_network(self) -> keras.Model:
        """With the weights that predict, for good: training cannot go on."""
        if self.teacher:
            self.teacher.take_over()
        return self.network

    def outputs(self, model: Model, records: Sequence[Record]) -> Iterator[tuple[Batch, tf.Tensor]]:
        return ((batch, model.infer(batch["inputs"])) for batch in self.dataset.batches(records))

    def update(self, batch: Batch, step: int) -> list[Scalars]:
        size = self.update_size
        weight = self._consistency_weight * consistency.ramp(step, self._ramp * self.final_step)
        # At first the teacher is the plain mean of all the weights so far.
        coefficients = [self.rate(self.updater, step), weight, size / (step + size)]
        figures = self._train(batch, tf.constant(coefficients, tf.float32))
        own, general = tf.nest.map_structure(float, figures)
        require_finite(own["loss"], general["Gradient Norm"])
        return [self._scalars(own, "training"), Scalars.of(general)]

    def _step(self, batch: Batch, coefficients: tf.Tensor) -> tuple[dict[str, tf.Tensor], ...]:
        rate, weight, least_rate = tf.unstack(coefficients, 3)
        general, size = {}, self.settings.batch_size
        if self.teacher and self.unlabelled_batch_size:
            assert isinstance(self.settings, TeacherSettings)
            with self.teacher.in_use():
                taught = self.network(batch["plain"], training=False)
            taught /= self.settings.teacher_temperature
        with tf.GradientTape() as tape:
            if self.unlabelled_batch_size:
                both = tf.concat([batch["inputs"], batch["perturbed"]], axis=0)
                rows = size + self.unlabelled_batch_size
                outputs, others = tf.split(self.forward(both, rows), [size, -1])
                general["Consistency"] = consistency.loss(others, taught)
            else:
                outputs = self.forward(batch["inputs"], size)
            figures = self.measure(outputs, batch)
            loss = figures["loss"] + weight * general.get("Consistency", 0.0)
        gradients = self.gradients(tape, loss)
        self.updater.apply_finite(gradients, norm := self.updater.norm(gradients), rate)
        if self.teacher:
            self.teacher.count_step(least_rate)
        return figures, general | {"Gradient Norm": norm}

    def validate(self) -> Validation | None:
        if not (records := self.dataset.splits.validation):
            return None
        first, *others = (self.score(model, records, validating=True) for model in self.models)
        scalars = [self._scalars(first.summary, "validation")]
        scalars += [self._scalars(report.summary, "student validation") for report in others]
        return Validation(first.summary[self._metric], scalars, first.images)

    def validation_rules(self) -> str:
        return splits.fingerprint(self.dataset.splits.validation)

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        self.refuse_episodes(episodes, videos)
        records = self.dataset.test_records()
        first, *others = (self.score(model, records, validating=False) for model in self.models)
        summary = dict(first.summary)
        for report in others:
            summary |= {
                f"student_{name}": report.summary[name]
                for name in ("loss", *self.tags)
                if name in summary
            }
        return Evaluation(summary, first.tasks, first.files)

    def variables(self) -> list[keras.Variable]:
        taught = self.teacher.variables if self.teacher else []
        return [*self.network.variables, *self.updater.variables, *taught]

    def _model(self, name: str, weights: Callable[[], Any]) -> Model:
        def infer(inputs: tf.Tensor) -> tf.Tensor:
            with weights():
                return self.infer(inputs)

        return Model(name, Compiled(infer, any_batch_size=True, any_shape=self.ragged))

    def _scalars(self, metrics: Mapping[str, float], task: str) -> Scalars:
        tags = {"loss": "Loss", **self.tags}
        return Scalars.of({tags[name]: metrics[name] for name in tags if name in metrics}, task)
