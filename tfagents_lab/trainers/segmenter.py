"""A segmenter of images and volumes: a U-Net that learns on patches and predicts on windows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.data.masks import MaskSettings
from tfagents_lab.config.mask_values import COLOUR, as_text
from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.data import listing
from tfagents_lab.data.records import Record
from tfagents_lab.data.segmentation import masks, resampling
from tfagents_lab.data.segmentation.masked_images import MaskedImages
from tfagents_lab.data.stream import Batch
from tfagents_lab.data.vision import images, pictures
from tfagents_lab.errors import InputError
from tfagents_lab.io import sheets
from tfagents_lab.losses import segmentation
from tfagents_lab.metrics import overlap
from tfagents_lab.networks import batch_norm, own_model, spreading, windows
from tfagents_lab.networks.unet import unet, unet_stages
from tfagents_lab.serving.images import ServedSegmenter
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_SHOWN = 4


class Segmenter(SupervisedTrainer):
    settings_class = SegmenterSettings
    settings: SegmenterSettings
    dataset: MaskedImages
    tags = MappingProxyType({"dice": "Dice"})

    def __init__(
        self,
        settings: SegmenterSettings,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        model: Any = None,
    ) -> None:
        self._make_model = model
        dataset = MaskedImages(settings.part(MaskSettings), assets or {}, source_assets)
        self._window = settings.window_size or dataset.patch_size
        multiple = 2 ** (len(dataset.filters) - 1)
        if settings.model:  # It halves the sides no more often than those of a patch allow.
            multiple = math.gcd(2**12, *dataset.patch_size, *self._window)
        self._multiple = multiple
        for flag, size in {"patch_size": dataset.patch_size, "window_size": self._window}.items():
            if len(size) != dataset.rank or any(side % multiple for side in size):
                raise InputError(
                    f"--{flag}={','.join(map(str, size))}: for this data and these --filters, "
                    f"expected {dataset.rank} sides that are multiples of {multiple}."
                )
        super().__init__(settings, dataset)
        if len(self.devices) < 2:
            settings.refuse(["model_parallel"], "a run on one --device")
        elif settings.model_parallel:
            stages = unet_stages(self.network)
            spreading.by_layers(
                {
                    layer: self.devices[number * len(self.devices) // len(stages)]
                    for number, stage in enumerate(stages)
                    for layer in stage
                }
            )

    def initialize(self) -> tuple[str, ...]:
        if self.settings.model:
            first = next(self.dataset.training_batches(range(1)))
            batch_norm.start_statistics(self.network, first["inputs"])
        return ()

    def forward(self, inputs: tf.Tensor, rows: int) -> tf.Tensor:
        if self.settings.model_parallel:
            return self.network(inputs, training=True)
        return super().forward(inputs, rows)

    def build_network(self) -> keras.Model:
        dataset = self.dataset
        if name := self.settings.model:
            shape = (*[None] * dataset.rank, dataset.channels)
            sizes = [dataset.patch_size, self._window]
            return own_model.for_classes(name, self._make_model, shape, len(dataset.values), sizes)
        return unet(dataset.rank, dataset.channels, len(dataset.values), dataset.filters)

    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        return {
            "loss": self._loss(outputs, batch["classes"]),
            "dice": segmentation.foreground_dice(outputs, batch["classes"]),
        }

    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        values = self.dataset.values
        losses = []
        dice = []
        baseline = []
        shown = list[np.ndarray]()
        for record in records:
            pixels, true = self.dataset.whole(record)
            probabilities = self._at_own_spacing(model, record, pixels)
            chosen = probabilities.argmax(axis=-1)
            losses.append(self._loss(tf.math.log(probabilities + 1e-12), tf.cast(true, tf.int32)))
            dice.append(overlap.dice(chosen, true, len(values)))
            if len(values) == 2 and not validating:
                baseline.append(overlap.dice(overlap.threshold(pixels.mean(axis=-1)), true, 2))
            if len(shown) < 2 * _SHOWN:
                shown += [_overlay(pixels, mask, true) for mask in (true, chosen)]

        summary = {"dice": _mean_dice(np.array(dice)), "loss": float(np.mean(losses))}
        if baseline:
            summary["threshold_dice"] = _mean_dice(np.array(baseline))
        names = [f"class {value}" for value in as_text(values[1:])]
        columns = zip(names, np.array(dice).T, strict=True)
        tasks = {
            name: {"dice": _mean_dice(each[:, None])}
            for name, each in columns
            if not np.isnan(each).all()
        }
        rows = (
            [record.place, *row.round(6).tolist()]
            for record, row in zip(records, dice, strict=True)
        )
        files = {"dice.csv": sheets.to_csv([["file", *names], *rows])}
        return Report(
            summary, tasks, files, {"Truth and Prediction": pictures.grid(shown, columns=4)}
        )

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        records = self.dataset.records_to_predict(paths)
        for record, name in zip(records, listing.output_names(records), strict=True):
            pixels, _ = self.dataset.whole(record)
            chosen = self._at_own_spacing(self.models[0], record, pixels).argmax(axis=-1)
            suffix, content = masks.encode(chosen, self.dataset.values, like=record.path)
            yield f"{name}_mask{suffix}", content
            yield f"{name}_overlay.png", images.to_png(_overlay(pixels, chosen, chosen))

    def served(self) -> ServedSegmenter:
        signature = {"image": ([*[None] * self.dataset.rank, self.dataset.channels], "float32")}
        values = self.dataset.values
        facts: dict[str, Any] = {
            "mask_values": values,
            "multiple": self._multiple,
            "intensity_range": self.settings.intensity_range,
        }
        if max(values) >= COLOUR:
            colours = masks.to_rgb(np.array(values)).tolist()
            facts |= {"mask_values": list(range(len(values))), "mask_colours": colours}
        if self.dataset.rank == 3:
            facts |= {"axes": "RAS", "spacing": self.dataset.spacing}
        return ServedSegmenter(self.final_network(), signature, facts)

    def identity(self) -> dict[str, str]:
        facts = {
            "--mask_values": ",".join(as_text(self.dataset.values)),
            "--intensity_range": self.settings.as_text()["intensity_range"],
        }
        if self.dataset.spacing:
            facts["--spacing"] = ",".join(f"{side:.6g}" for side in self.dataset.spacing)
        return facts

    def validation_rules(self) -> str:
        return f"{super().validation_rules()} {self._window} {self.settings.window_overlap}"

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, *self.dataset.patch_size, self.dataset.channels])

    def _loss(self, logits: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return segmentation.dice_cross_entropy(logits, classes, self.settings.dice_weight)

    def _at_own_spacing(self, model: Model, record: Record, pixels: np.ndarray) -> np.ndarray:
        """Returns each pixel's probabilities. The network sees a scan at the run's spacing."""
        probabilities = self._probabilities(model, self.dataset.resampled(record, pixels))
        return resampling.linear(probabilities, pixels.shape[:-1])

    def _probabilities(self, model: Model, pixels: np.ndarray) -> np.ndarray:
        def infer(batch: np.ndarray) -> np.ndarray:
            return tf.nn.softmax(model.infer(tf.constant(batch))).numpy()

        return windows.slide(infer, pixels, self._window, self.settings.window_overlap)


def _mean_dice(table: np.ndarray) -> float:
    """Averages `[images, classes]`, first over the images that have a class. With none, it is 1."""
    occurring = table[:, ~np.isnan(table).all(axis=0)]
    return float(np.nanmean(occurring, axis=0).mean()) if occurring.size else 1.0


def _overlay(pixels: np.ndarray, mask: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Tints an image, or the axial slice of a volume in which `guide` has most foreground."""
    if mask.ndim == 3:
        level = (guide > 0).sum(axis=(0, 1)).argmax()
        pixels = np.rot90(pixels[:, :, level, :1])
        mask = np.rot90(mask[:, :, level])
    return pictures.with_mask(pixels, mask)
