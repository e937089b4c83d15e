"""What the image and the text classifier share: their loss, scores, temperature and predictions."""

import abc
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data import pictures
from tfagents_lab.data.labelled_images import LabelledImages
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.data.texts import Texts
from tfagents_lab.io import sheets
from tfagents_lab.metrics import calibration, classification
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_LARGEST_MATRIX = 1000  # Classes.
_GUESSES = 5  # In a table of predictions.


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

    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        labels, smoothing, count = batch["label"], self.settings.label_smoothing, outputs.shape[1]
        targets = (1 - smoothing) * tf.one_hot(labels, count) + smoothing / count
        figures = {"loss": tf.nn.softmax_cross_entropy_with_logits(targets, outputs)}
        for k in (1, 5):
            figures[f"top{k}"] = tf.cast(tf.math.in_top_k(labels, outputs, k), tf.float32)
        return tf.nest.map_structure(tf.reduce_mean, figures)

    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        names = self.dataset.classes.names
        labels = np.array([self.dataset.classes.number(record) for record in records])
        logits = self._logits(model, records)
        if validating:
            self.temperatures[model.name].assign(calibration.fit_temperature(logits, labels))
        temperature = float(self.temperatures[model.name].numpy())
        by_class = classification.by_class(logits, labels)
        summary = {
            "top1": classification.top_k(logits, labels, 1),
            "top5": classification.top_k(logits, labels, 5),
            "macro_f1": float(np.mean([scores["f1"] for scores in by_class.values()])),
            "ece": calibration.expected_error(logits / temperature, labels),
            "uncalibrated_ece": calibration.expected_error(logits, labels),
            "temperature": temperature,
            "loss": float(self.measure(tf.constant(logits), {"label": labels})["loss"]),
        }
        files, images = {}, {}
        if not validating:
            files["predictions.csv"] = self._table(records, logits / temperature)
        if len(names) <= _LARGEST_MATRIX:
            counts = classification.confusion(logits, labels)
            images["Confusion"] = pictures.confusion(counts, names)
            rows = ([name, *row] for name, row in zip(names, counts.tolist(), strict=True))
            files["confusion.csv"] = sheets.to_csv([["true \\ predicted", *names], *rows])
        return Report(summary, {names[n]: scores for n, scores in by_class.items()}, files, images)

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        model, records = self.models[0], self.dataset.read_unlabelled(paths)
        temperature = self.temperatures[model.name].numpy()
        yield "predictions.csv", self._table(records, self._logits(model, records) / temperature)

    def label_facts(self) -> dict[str, Any]:
        temperature = float(self.temperatures[self.models[0].name].numpy())
        return {"classes": list(self.dataset.classes.names), "temperature": temperature}

    def variables(self) -> list[keras.Variable]:
        return [*super().variables(), *self.temperatures.values()]

    def identity(self) -> dict[str, str]:
        names = self.dataset.classes.names
        digest = hashlib.sha256(ascii(names).encode()).hexdigest()[:8]
        return {"classes": f"{len(names)}, from {names[0]} to {names[-1]} ({digest})"}

    def _logits(self, model: Model, records: Sequence[Record]) -> np.ndarray:
        order = self.dataset.reading_order(records)
        batches = self.outputs(model, [records[index] for index in order])
        return np.concatenate([logits for _, logits in batches])[np.argsort(order)]

    def _table(self, records: Sequence[Record], logits: np.ndarray) -> bytes:
        """A row for each record: where it is, and the likeliest labels with their probabilities."""
        names, probabilities = self.dataset.classes.names, np.exp(calibration.log_softmax(logits))
        guesses = np.argsort(-logits, axis=1, kind="stable")[:, :_GUESSES]
        rows: list[dict[str, object]] = []
        for record, chances, numbers in zip(records, probabilities, guesses, strict=True):
            row: dict[str, object] = {"file": str(record.path)}
            row["row"] = record.key if isinstance(record.key, int) else ""
            if isinstance(record.content, str):
                row["text"] = record.content
            if record.label is not None:
                row["true_label"] = record.label
            for rank, number in enumerate(numbers, start=1):
                suffix = f"_{rank}" * (rank > 1)
                row |= {
                    f"label{suffix}": names[number],
                    f"probability{suffix}": round(float(chances[number]), 6),
                }
            rows.append(row)
        return sheets.to_csv([rows[0], *(row.values() for row in rows)])
