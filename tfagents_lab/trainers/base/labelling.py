"""What the image and the text classifier share: their loss, scores, temperature and predictions."""

import abc
import dataclasses
import functools
import hashlib
import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.data.text.texts import Texts
from tfagents_lab.data.vision import pictures
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.io import sheets
from tfagents_lab.metrics import calibration, classification
from tfagents_lab.metrics.classification import Guesses
from tfagents_lab.runtime.contract import Validation
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_log = logging.getLogger(__name__)

_LARGEST_MATRIX = 1000  # Classes.
_FITTED_LOGITS = 2**23  # The most that the temperature is fitted to, as they are held together.
_LEAST_SHARE = {"auto": 0.25, "balanced": 1.0}  # Of the commonest class's total weight.
_HEAVIEST = 100  # So that one mislabelled example of a tiny class cannot steer the training.


class LabellingTrainer(SupervisedTrainer, abc.ABC):
    """Each validation fits the temperature that probabilities are given at."""

    settings: ClassifierSettings | TextSettings
    dataset: LabelledImages | Texts
    tags = MappingProxyType(
        {
            "top1": "Top-1",
            "top5": "Top-5",
            "macro_f1": "Macro F1",
            "ece": "ECE",
            "uncalibrated_ece": "Uncalibrated ECE",
            "temperature": "Temperature",
        }
    )

    def __init__(
        self, settings: ClassifierSettings | TextSettings, dataset: LabelledImages | Texts
    ) -> None:
        super().__init__(settings, dataset)
        with keras.name_scope("temperature"):
            self.temperatures = {
                model.name: keras.Variable(1.0, trainable=False, name=model.name)
                for model in self.models
            }

    @functools.cached_property
    def class_weights(self) -> np.ndarray | None:
        """The weight of each class's examples in the training loss, unless all are equal."""
        if self.settings.class_weights == "none":
            return None
        counts = self._class_counts()
        least_total = _LEAST_SHARE[self.settings.class_weights] * counts.max()
        weights = np.where(counts, least_total / np.maximum(counts, 1), 1).clip(1, _HEAVIEST)
        return weights.astype(np.float32) if weights.max() > 1 else None

    def class_shares(self) -> np.ndarray:
        counts = self._class_counts()
        return counts / counts.sum()

    def prepare(self) -> None:
        super().prepare()
        if (weights := self.class_weights) is not None:
            heaviest = self.dataset.classes.names[weights.argmax()]
            text = f"up to {weights.max():.3g}, for {heaviest[:50]}; macro F1 is the score"
            _log.info("%-12s %s", "Weights:", text)

    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        labels = batch["label"]
        losses = self._losses(outputs, labels)
        figures = {"loss": tf.reduce_mean(losses)}
        if self.class_weights is not None:
            weights = tf.gather(self.class_weights, labels)
            figures["loss"] = tf.reduce_sum(weights * losses) / tf.reduce_sum(weights)
        for k in (1, 5):
            hits = tf.math.in_top_k(labels, outputs, k)
            figures[f"top{k}"] = tf.reduce_mean(tf.cast(hits, tf.float32))
        return figures

    def validate(self) -> Validation | None:
        """With class weights the score is macro F1, as top-1 favours ignoring the rare classes."""
        validation = super().validate()
        if validation is None or self.class_weights is None:
            return validation
        own = validation.scalars[0]
        score = np.ravel(own.sums)[own.names.index(self.tags["macro_f1"])]
        return dataclasses.replace(validation, score=float(score))

    def validation_rules(self) -> str:
        return super().validation_rules() + " macro_f1" * (self.class_weights is not None)

    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        names = self.dataset.classes.names
        labels = np.array([self.dataset.classes.number(record) for record in records])
        guesses, loss = self._guess(model, records, labels, calibrating=validating)
        chosen = guesses.classes[:, 0]
        by_class = classification.by_class(chosen, labels)
        summary = {
            "top1": guesses.top_k(labels, 1),
            "top5": guesses.top_k(labels, 5),
            "macro_f1": float(np.mean([scores["f1"] for scores in by_class.values()])),
            "ece": calibration.expected_error(guesses.probabilities[:, 0], chosen == labels),
            "uncalibrated_ece": calibration.expected_error(
                guesses.raw_confidence, chosen == labels
            ),
            "temperature": float(self.temperatures[model.name].numpy()),
            "loss": loss,
        }
        files = {} if validating else {"predictions.csv": self._table(records, guesses)}
        images = {}
        if len(names) <= _LARGEST_MATRIX:
            counts = classification.confusion(chosen, labels, len(names))
            images["Confusion"] = pictures.confusion(counts, names)
            rows = ([name, *row] for name, row in zip(names, counts.tolist(), strict=True))
            files["confusion.csv"] = sheets.to_csv([["true \\ predicted", *names], *rows])
        return Report(summary, {names[n]: scores for n, scores in by_class.items()}, files, images)

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        records = self.dataset.records_to_predict(paths)
        no_labels = np.full(len(records), -1)
        guesses, _ = self._guess(self.models[0], records, no_labels, calibrating=False)
        yield "predictions.csv", self._table(records, guesses)

    def label_facts(self) -> dict[str, Any]:
        temperature = float(self.temperatures[self.models[0].name].numpy())
        return {"classes": list(self.dataset.classes.names), "temperature": temperature}

    def variables(self) -> list[keras.Variable]:
        return [*super().variables(), *self.temperatures.values()]

    def identity(self) -> dict[str, str]:
        names = self.dataset.classes.names
        digest = hashlib.sha256(ascii(names).encode()).hexdigest()[:8]
        return {"classes": f"{len(names)}, from {names[0]} to {names[-1]} ({digest})"}

    def _class_counts(self) -> np.ndarray:
        numbers = [self.dataset.classes.number(record) for record in self.dataset.splits.train]
        return np.bincount(numbers, minlength=len(self.dataset.classes.names))

    def _losses(self, logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        smoothing = self.settings.label_smoothing
        count = logits.shape[1]
        targets = (1 - smoothing) * tf.one_hot(labels, count) + smoothing / count
        return tf.nn.softmax_cross_entropy_with_logits(targets, logits)

    def _guess(
        self, model: Model, records: Sequence[Record], labels: np.ndarray, calibrating: bool
    ) -> tuple[Guesses, float]:
        """Returns the guesses and the mean loss, and holds only a bounded number of logits.

        When `calibrating`, it first fits the temperature to as many evenly spaced records as fit.
        """
        order = self.dataset.reading_order(records)
        temperature = self.temperatures[model.name]
        fitted = []
        if calibrating:
            gap = math.ceil(len(order) * len(self.dataset.classes.names) / _FITTED_LOGITS)
            fitted = list(self._logits(model, records, order[::gap]))
            places, logits = map(np.concatenate, zip(*fitted, strict=True))
            temperature.assign(calibration.fit_temperature(logits, labels[places]))
            order = np.delete(order, np.s_[::gap])
        pieces = []
        seen = []
        loss = 0.0
        for places, logits in itertools.chain(fitted, self._logits(model, records, order)):
            pieces.append(Guesses.of(logits, float(temperature.numpy())))
            seen.append(places)
            loss += float(tf.reduce_sum(self._losses(tf.constant(logits), labels[places])))
        return Guesses.joined(pieces, np.concatenate(seen)), loss / len(records)

    def _logits(
        self, model: Model, records: Sequence[Record], places: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields these places among the records, a batch at a time, with their logits."""
        start = 0
        for _, logits in self.outputs(model, [records[n] for n in places]) if len(places) else ():
            yield places[start : start + len(logits)], logits.numpy()
            start += len(logits)

    def _table(self, records: Sequence[Record], guesses: Guesses) -> bytes:
        """Returns a row for each record: where it is, and its likeliest labels."""
        names = self.dataset.classes.names
        rows: list[dict[str, object]] = []
        for index, record in enumerate(records):
            file = record.content if isinstance(record.content, Path) else record.path
            row: dict[str, object] = {"file": str(file)}
            row["row"] = record.key if isinstance(record.key, int) else ""
            if isinstance(record.content, str):
                row["text"] = record.content
            if record.label is not None:
                row["true_label"] = record.label
            for rank, number in enumerate(guesses.classes[index]):
                suffix = f"_{rank + 1}" if rank else ""
                row[f"label{suffix}"] = names[number]
                row[f"probability{suffix}"] = round(float(guesses.probabilities[index, rank]), 6)
            rows.append(row)
        columns = max(rows, key=len)
        return sheets.to_csv([columns, *([row.get(name, "") for name in columns] for row in rows)])
