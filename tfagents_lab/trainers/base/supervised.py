"""What the trainers on labelled data share: one train step, and one pass over held-out data.

With `--mean_teacher`, the step also moves an average of the network's weights and statistics, and
adds the loss of `teaching`.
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

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.data import BatchSettings, TeacherSettings
from tfagents_lab.data.dataset import Dataset
from tfagents_lab.data.records import Record
from tfagents_lab.data.source import Source
from tfagents_lab.data.stream import Batch
from tfagents_lab.networks import own_model, spreading
from tfagents_lab.networks.training_mode import seed_states
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater, require_finite
from tfagents_lab.plumbing import nests
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.runtime.streams import Stream
from tfagents_lab.trainers.base.on_data import DataTrainer
from tfagents_lab.trainers.base.teaching import Teaching

_DROPOUT = 1  # The purpose of its random stream.


@dataclasses.dataclass(frozen=True)
class Model:
    """The network in inference, with its own weights or with the teacher's."""

    name: str
    infer: Callable[[tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Report(Evaluation):
    images: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)


class SupervisedTrainer(DataTrainer):
    """A subclass brings a model in `build_network`, a loss in `measure`, and a `Source`."""

    tags: ClassVar[Mapping[str, str]]  # A metric's name in the logs. The first is the score.
    ragged: ClassVar[bool] = False  # Whether batches differ in length.

    def __init__(self, settings: BatchSettings, dataset: Source) -> None:
        super().__init__(settings, dataset)
        with keras.name_scope("network"):
            self.network = self.build_network()
        self.updater = Updater(self.network.trainable_weights, settings.part(OptimizerSettings))
        self.teacher: TargetWeights | None = None
        self.models = [self._inference("student", contextlib.nullcontext)]  # The first predicts.
        self._teaching: Teaching | None = None
        if isinstance(settings, TeacherSettings) and settings.mean_teacher:
            self._add_teacher(settings)
        self._metric, tag = next(iter(self.tags.items()))
        self.headlines = {"loss": "Loss", self._metric: tag}
        self.plotted = tuple(self.headlines.values())
        self._train = self.compiled(self._step)

    @abc.abstractmethod
    def build_network(self) -> keras.Model: ...

    @abc.abstractmethod
    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        """Returns a training batch's `loss`, and any of the metrics in `tags`."""

    @abc.abstractmethod
    def score(self, model: Model, records: Any, validating: bool) -> Report:
        """Scores a held-out part of the source. The summary has the `loss` and the score."""

    def score_of(self, summary: Mapping[str, float]) -> float:
        """Returns the figure whose highest value marks the best checkpoint."""
        return summary[self._metric]

    def class_shares(self) -> np.ndarray:
        """Returns each class's share of the training labels, for `--align_classes`."""
        raise NotImplementedError

    def compiled(self, function: Callable[..., Any]) -> Any:
        """Returns the train step as a graph."""
        return Compiled(function, any_shape=self.ragged, wide=len(self.shards) > 1)

    def infer(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.network(inputs, training=False)

    def final_network(self) -> keras.Model:
        """Returns the network with the weights that predict, for good: training cannot go on."""
        if self.teacher:
            self.teacher.take_over()
        own_model.refresh(self.network)
        return self.network

    def outputs(self, model: Model, records: Sequence[Record]) -> Iterator[tuple[Batch, tf.Tensor]]:
        assert isinstance(self.dataset, Dataset)
        return ((batch, model.infer(batch["inputs"])) for batch in self.dataset.batches(records))

    def prepare(self) -> None:
        super().prepare()
        self._dropout = Stream(self.settings.seed, self.peers.rank, _DROPOUT)
        if self.peers.rank:  # For layers that draw from a global generator.
            keras.utils.set_random_seed((self.settings.seed + self.peers.rank) % 2**32)

    def update(self, batch: Batch, step: int) -> list[Scalars]:
        size = self.update_size
        weight = self._teaching.weight(step, self.final_step) if self._teaching else 0.0
        # At first the teacher is the plain mean of all the weights so far.
        coefficients = [self.rate(self.updater, step), weight, size / (step + size)]
        figures = self._train(
            batch, tf.constant(coefficients, tf.float32), self._dropout.seed(step)
        )
        own, general = tf.nest.map_structure(float, figures)
        require_finite(own["loss"], general["Gradient Norm"])
        return [self.scalars(own, "training"), Scalars.of(general)]

    def trace_update(self, batch: Batch) -> None:
        """Builds the train step's graph, which changes no variable. Call it after `prepare`."""
        self._train.trace(batch, tf.zeros([3]), self._dropout.seed(0))

    def training_figures(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Runs the network in training, and returns `measure` with the penalties in its `loss`."""
        return self._penalised(batch, batch["inputs"], self.dataset.batch_size)[0]

    def _step(
        self, batch: Batch, coefficients: tf.Tensor, seed: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], ...]:
        rate, weight, least_rate = tf.unstack(coefficients, 3)
        own_model.refresh(self.network)
        _reseed(self.network, seed)
        general = {}
        lesson = self._teaching.lesson(batch, seed) if self._teaching else None
        with tf.GradientTape() as tape:
            if self._teaching and lesson:
                size = self.dataset.batch_size
                both = tf.concat([batch["inputs"], lesson.inputs], axis=0)
                figures, outputs = self._penalised(batch, both, size + self.unlabelled_batch_size)
                general["Consistency"] = self._teaching.loss(outputs[size:], lesson.logits)
            else:
                figures = self.training_figures(batch)
            loss = figures["loss"] + weight * general.get("Consistency", 0.0)
        gradients = self.gradients(tape, loss)
        self.updater.apply_finite(gradients, norm := self.updater.norm(gradients), rate)
        if self.teacher:
            self.teacher.count_step(least_rate)
        _reseed(self.network, tf.zeros_like(seed))  # So all processes end with the same variables.
        return figures, general | {"Gradient Norm": norm}

    def _penalised(
        self, batch: Batch, inputs: tf.Tensor, rows: int
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Returns the figures and all outputs, for `inputs` that begin with those of the batch."""

        def on_device(part: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            outputs = self.network(part, training=True)
            return outputs, tf.fill(tf.shape(part)[:1], own_model.penalty(self.network))

        if getattr(self.settings, "model", ""):
            outputs, penalties = spreading.by_rows(on_device, inputs, rows, self.shards)
        else:  # No built-in network has any.
            outputs = self.forward(inputs, rows)
            penalties = tf.zeros([])
        size = self.dataset.batch_size
        figures = self.measure(outputs[:size] if rows > size else outputs, batch)
        return figures | {"loss": figures["loss"] + tf.reduce_mean(penalties)}, outputs

    def validate(self) -> Validation | None:
        if not (records := self.dataset.validation_records()):
            return None
        first, *others = (self.score(model, records, validating=True) for model in self.models)
        scalars = [self.scalars(first.summary, "validation")]
        students = [self.scalars(report.summary, "student validation") for report in others]
        return Validation(
            self.score_of(first.summary), scalars, first.images, other_scalars=students
        )

    def validation_rules(self) -> str:
        return self.dataset.validation_fingerprint()

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        self.refuse_episodes(episodes)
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

    def networks(self) -> list[keras.Layer]:
        return [self.network]

    def scalars(self, metrics: Mapping[str, float], task: str) -> Scalars:
        """Returns those of the metrics that are logged, under their tags."""
        tags = {"loss": "Loss", **self.tags}
        return Scalars.of({tags[name]: metrics[name] for name in tags if name in metrics}, task)

    def _add_teacher(self, settings: TeacherSettings) -> None:
        averaged = [weight for weight in self.network.weights if "float" in weight.dtype]
        self.teacher = TargetWeights(averaged, 1, 1 - settings.teacher_decay)
        self.models.insert(0, self._inference("teacher", self.teacher.in_use))
        if settings.consistency_weight:
            self._teaching = Teaching(settings, self.network, self.teacher, self.class_shares)
            self.unlabelled_batch_size = settings.unlabelled_batch_size or settings.batch_size

    def _inference(self, name: str, weights: Callable[[], Any]) -> Model:
        def infer(inputs: tf.Tensor) -> tf.Tensor:
            own_model.refresh(self.network)
            with weights():
                return nests.never_alone(self.infer, inputs)

        return Model(name, Compiled(infer, any_batch_size=True, any_shape=self.ragged))


def _reseed(network: keras.Layer, seed: tf.Tensor) -> None:
    """Sets the state of each seed generator, and so each dropout mask, as a function of `seed`."""
    if states := seed_states(network):
        drawn = tf.random.stateless_uniform([len(states), 2], seed, 0, 2**30, tf.int32)
        for state, value in zip(states, tf.unstack(drawn), strict=True):
            state.assign(tf.cast(value, state.dtype))
