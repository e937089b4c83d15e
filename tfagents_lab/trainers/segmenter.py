"""A segmenter of images and volumes: a U-Net that learns on patches and predicts on windows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.segmenter import SegmenterSettings
from tfagents_lab.data import images, listing, pictures, volumes
from tfagents_lab.data.masked_images import MaskedImages
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.errors import InputError
from tfagents_lab.io import sheets
from tfagents_lab.losses import segmentation
from tfagents_lab.metrics import overlap
from tfagents_lab.networks import spreading, windows
from tfagents_lab.networks.unet import unet, unet_stages
from tfagents_lab.serving.images import ServedSegmenter
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_log = logging.getLogger(__name__)

_SHOWN = 4


class Segmenter(SupervisedTrainer):
    settings_class = SegmenterSettings
    settings: SegmenterSettings
    dataset: MaskedImages
    tags = MappingProxyType({"dice": "Dice"})

    def __init__(
        self, settings: SegmenterSettings, assets: Mapping[str, bytes] | None = None
    ) -> None:
        dataset = MaskedImages(settings, assets or {})
        self._window = settings.window_size or dataset.patch_size
        self._multiple = multiple = 2 ** (len(settings.filters) - 1)
        for flag, size in {"patch_size": dataset.patch_size, "window_size": self._window}.items():
            if len(size) != dataset.rank or any(side % multiple for side in size):
                raise InputError(
                    f"--{flag}={','.join(map(str, size))}: for this data and these --filters, "
                    f"expected {dataset.rank} sides that are multiples of {multiple}."
                )
        super().__init__(settings, dataset)
        if settings.model_parallel and len(self.devices) > 1:
            stages = unet_stages(self.network)
            spreading.by_layers(
                {
                    layer: self.devices[number * len(self.devices) // len(stages)]
                    for number, stage in enumerate(stages)
                    for layer in stage
                }
            )

    def prepare(self) -> None:
        if self.settings.model_parallel and len(self.devices) < 2:
            _log.warning("--model_parallel does nothing on one device. List several in --device.")
        super().prepare()

    def forward(self, inputs: tf.Tensor, rows: int) -> tf.Tensor:
        if self.settings.model_parallel:
            return self.network(inputs, training=True)
        return super().forward(inputs, rows)

    def build_network(self) -> keras.Model:
        dataset = self.dataset
        return unet(dataset.rank, dataset.channels, len(dataset.values), self.settings.filters)

    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        return {
            "loss": self._loss(outputs, batch["classes"]),
            "dice": segmentation.foreground_dice(outputs, batch["classes"]),
        }

    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        values = self.dataset.values
        losses, dice, baseline, shown = [], [], [], list[np.ndarray]()
        for record in records:
            pixels, true = self.dataset.whole(record)
            probabilities = self._probabilities(model, pixels)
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
        names = [f"class {value}" for value in values[1:]]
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
        records, values = self.dataset.read_unlabelled(paths), np.array(self.dataset.values)
        narrowest = next(
            k for k in (np.uint8, np.uint16, np.int32) if (values.astype(k) == values).all()
        )
        for record, name in zip(records, listing.output_names(records), strict=True):
            pixels, _ = self.dataset.whole(record)
            chosen = self._probabilities(self.models[0], pixels).argmax(axis=-1)
            mask = values.astype(narrowest)[chosen]
            if self.dataset.rank == 3:
                yield f"{name}_mask.nii.gz", volumes.to_nifti(mask, like=record.path)
            else:
                yield f"{name}_mask.png", images.to_png(mask)
            yield f"{name}_overlay.png", images.to_png(_overlay(pixels, chosen, chosen))

    def served(self) -> ServedSegmenter:
        signature = {"image": ([*[None] * self.dataset.rank, self.dataset.channels], "float32")}
        facts = {"mask_values": list(self.dataset.values), "multiple": self._multiple}
        scaling = {"intensity_range": self.settings.intensity_range}
        return ServedSegmenter(self.final_network(), signature, facts | scaling)

    def identity(self) -> dict[str, str]:
        scaling = self.settings.as_text()["intensity_range"]
        return {
            "--mask_values": ",".join(map(str, self.dataset.values)),
            "--intensity_range": scaling,
        }

    def validation_rules(self) -> str:
        return f"{super().validation_rules()} {self._window} {self.settings.window_overlap}"

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, *self.dataset.patch_size, self.dataset.channels])

    def _loss(self, logits: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return segmentation.dice_cross_entropy(logits, classes, self.settings.dice_weight)

    def _probabilities(self, model: Model, pixels: np.ndarray) -> np.ndarray:
        def infer(batch: np.ndarray) -> np.ndarray:
            return tf.nn.softmax(model.infer(tf.constant(batch))).numpy()

        return windows.slide(infer, pixels, self._window, self.settings.window_overlap)


def _mean_dice(table: np.ndarray) -> float:
    """Over `[images, classes]`: first each class, where it occurs. With none at all, that is 1."""
    occurring = table[:, ~np.isnan(table).all(axis=0)]
    return float(np.nanmean(occurring, axis=0).mean()) if occurring.size else 1.0


def _overlay(pixels: np.ndarray, mask: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Of a volume, the axial slice in which `guide` has the most foreground."""
    if mask.ndim == 3:
        level = (guide > 0).sum(axis=(0, 1)).argmax()
        pixels, mask = np.rot90(pixels[:, :, level, :1]), np.rot90(mask[:, :, level])
    return pictures.with_mask(pixels, mask)
