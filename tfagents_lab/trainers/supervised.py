"""A user's own model, loss and data, trained as `Model.fit` would, in the shared runtime."""

import functools
import inspect
import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.supervised import SupervisedSettings
from tfagents_lab.data.own import npz, reader
from tfagents_lab.data.own.examples import Examples
from tfagents_lab.data.own.pipeline import Pipeline
from tfagents_lab.data.own.reader import INPUTS, TARGETS, WEIGHTS, Reader
from tfagents_lab.data.own.source import OwnData
from tfagents_lab.data.stream import Batch
from tfagents_lab.errors import InputError
from tfagents_lab.losses import own as own_loss
from tfagents_lab.networks import own_model, spreading
from tfagents_lab.plumbing.user_code import as_input_error
from tfagents_lab.runtime.by_shape import CompiledByShape
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.serving.own import ServedOwn
from tfagents_lab.serving.predictor import Predictor
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_log = logging.getLogger(__name__)

_OBJECTS = ("model", "loss", "loss_weights", "metrics", "data", "validation_data", "test_data")


class Supervised(SupervisedTrainer):
    """Its score is the validation loss with a minus sign. `objects` stand in for flags."""

    settings_class = SupervisedSettings
    settings: SupervisedSettings
    dataset: OwnData
    tags = MappingProxyType({"loss": "Loss"})

    def __init__(
        self,
        settings: SupervisedSettings,
        assets: Mapping[str, bytes] | None = None,
        **objects: Any,
    ) -> None:
        self._objects = dict.fromkeys(_OBJECTS) | objects
        super().__init__(settings, OwnData(settings, self._objects, assets or {}))
        self._test = CompiledByShape(self._test_step)
        self._tried: set[Reader] = set()

    def build_network(self) -> keras.Model:
        if not self.settings.model:
            raise InputError(
                "Give --model, or pass model= to api.train. See docs/how-to/supervised.md."
            )
        model = own_model.make(self.settings.model, self._objects["model"])
        own_model.build(model, self.dataset.blank_inputs())
        return model

    def compiled(self, function: Callable[..., Any]) -> CompiledByShape:
        return CompiledByShape(function)

    def prepare(self) -> None:
        train = self.dataset.train
        if self.settings.workers > self.peers.size and not isinstance(train, Examples):
            raise InputError(f"--workers does not apply to {train.kind}, which one worker reads.")
        for part in self.dataset.all_parts().values():
            self._try(part)
        self.dataset.remember("losses", self._objective)
        super().prepare()
        with as_input_error("The model cannot be trained on the first batch"):
            self.trace_update(reader.as_tensors(train.trial()))

    def measure(self, outputs: Any, batch: Batch, training: bool = True) -> dict[str, tf.Tensor]:
        """Returns the batch's loss, penalties included, and adds the batch to the metrics."""
        model = self.network
        data = (batch[INPUTS], batch.get(TARGETS), outputs, batch.get(WEIGHTS))
        takes_mode = "training" in inspect.signature(model.compute_loss).parameters
        loss = model.compute_loss(*data, **({"training": training} if takes_mode else {}))
        model.compute_metrics(*data)
        return {"loss": tf.reduce_mean(tf.cast(loss, tf.float32))}

    def training_figures(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Takes the loss on each device, where the outputs still have their masks."""

        def loss_by_row(part: Batch) -> tf.Tensor:
            loss = self.measure(self.network(part[INPUTS], training=True), part)["loss"]
            return tf.fill([reader.rows_of(part) or 1], loss)

        self.network.reset_metrics()
        losses = spreading.by_rows(loss_by_row, batch, reader.rows_of(batch) or 1, self.devices)
        return self._metrics() | {"loss": tf.reduce_mean(losses)}

    def score(self, model: Model, records: Reader, validating: bool) -> Report:
        self._try(records)
        self.network.reset_metrics()
        total, count = 0.0, 0
        for batch in map(reader.as_tensors, records.in_order()):
            total += float(self._test(batch)) * reader.rows_of(batch)
            count += reader.rows_of(batch)
        metrics = {name: float(value) for name, value in self._metrics().items()}
        return Report({"loss": total / count} | metrics, {})

    def score_of(self, summary: Mapping[str, float]) -> float:
        return -summary["loss"]

    def scalars(self, metrics: Mapping[str, float], task: str) -> Scalars:
        return Scalars.of({self.tags.get(name, name): metrics[name] for name in metrics}, task)

    def validation_rules(self) -> str:
        return f"{super().validation_rules()} {self._objective}"

    def served(self) -> ServedOwn:
        schema = self.dataset.schema
        return ServedOwn.of(
            self.final_network(), schema["layout"], self.dataset.blank_inputs(), schema["shapes"]
        )

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        predictor = Predictor(self.served())
        if len({path.stem for path in paths}) < len(paths):
            raise InputError("Two of the files have one name. Predict on them one at a time.")
        for path in paths:
            outputs = predictor.named_outputs(npz.read_inputs(path), self.settings.batch_size)
            np.savez(content := io.BytesIO(), **outputs)  # type: ignore[arg-type]
            yield f"{path.stem}_predictions.npz", content.getvalue()

    def replay_arrays(self) -> Mapping[str, np.ndarray]:
        return self.dataset.train.state() if isinstance(self.dataset.train, Pipeline) else {}

    def restore_replay(self, arrays: Mapping[str, np.ndarray]) -> None:
        if isinstance(self.dataset.train, Pipeline):
            self.dataset.train.restore(arrays)

    @functools.cached_property
    def _objective(self) -> str:
        """A description of the loss. Only runs that need it compile the model, and so no export."""
        model = self.network
        arguments = own_loss.compile_arguments(self.settings.as_text(), self._objects)
        if model.compiled and getattr(model, "optimizer", None):
            _log.info("The run has its own --optimizer, in place of the model's compiled one.")
        if model.compiled and arguments and "loss" not in arguments:
            raise InputError("Give --loss too, or leave all to the model's own call of compile.")
        if arguments or not model.compiled:
            with as_input_error("Keras does not take this loss or these metrics"):
                model.compile(optimizer=None, jit_compile=False, **arguments)
        return own_loss.describe([model.loss, arguments.get("loss_weights")])

    def _try(self, part: Reader) -> None:
        """Runs the model, the loss and the metrics on a batch, so that a misfit is one message."""
        if part in self._tried:
            return
        _ = self._objective
        model = self.network
        batch = reader.as_tensors(part.trial())
        own_model.refresh(model)
        if model.loss is not None and TARGETS not in batch:
            raise InputError(f"{part.name} has no targets for the loss. Give (inputs, targets).")
        with tf.GradientTape() as tape:
            with as_input_error(f"{part.name}: the model cannot take {_shapes(batch, INPUTS)}"):
                outputs = model(batch[INPUTS], training=False)
            if model.loss is None and not model.losses and not _has_own_loss(model):
                raise InputError("Give --loss, or pass loss= to api.train: the model has none.")
            with as_input_error(
                f"{part.name}: the loss or a metric cannot take {_shapes(batch, TARGETS)} with "
                f"outputs of {own_model.shapes(outputs)}"
            ):
                own_loss.check_targets(model, batch.get(TARGETS), outputs)
                loss = self.measure(outputs, batch, training=False)["loss"]
        found = [each for each in tape.gradient(loss, self.updater.watched()) if each is not None]
        if not found:
            raise InputError("The loss has no gradient for any of the model's weights.")
        place = part.first_not_finite()
        if place and not np.isfinite(loss + tf.linalg.global_norm(found)):
            raise InputError(f"{part.name}: {place}. Fill it in, or leave that example out.")
        self._tried.add(part)

    def _test_step(self, batch: Batch) -> tf.Tensor:
        return self.measure(self.infer(batch[INPUTS]), batch, training=False)["loss"]

    def _metrics(self) -> dict[str, tf.Tensor]:
        """Returns the model's metrics so far. One with several values has a name for each."""
        figures: dict[str, tf.Tensor] = {}
        for name, value in self.network.get_metrics_result().items():
            each = tf.unstack(tf.reshape(tf.cast(value, tf.float32), [-1]))
            figures |= {f"{name}_{n}" if len(each) > 1 else name: x for n, x in enumerate(each)}
        figures.pop("loss", None)  # Only `Model.fit` feeds that one.
        return figures


def _has_own_loss(model: keras.Model) -> bool:
    return type(model).compute_loss is not keras.Model.compute_loss


def _shapes(batch: Batch, role: str) -> str:
    return f"{role} of {own_model.shapes(batch.get(role))}"
