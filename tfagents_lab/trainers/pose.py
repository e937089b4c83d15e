"""A pose estimator: stacked hourglasses that each draw a heatmap for every joint."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.data.keypoints import KeypointSettings
from tfagents_lab.config.trainers.pose import PoseSettings
from tfagents_lab.data import listing, splits
from tfagents_lab.data.keypoints import deeplabcut, mpii
from tfagents_lab.data.keypoints.posed_images import PosedImages
from tfagents_lab.data.records import Record
from tfagents_lab.data.stream import Batch
from tfagents_lab.data.vision import images, pictures
from tfagents_lab.losses import heatmaps
from tfagents_lab.metrics.keypoints import pck
from tfagents_lab.networks import batch_norm, own_model
from tfagents_lab.networks.hourglass import stacked_hourglass
from tfagents_lab.networks.mirroring import with_mirror_image
from tfagents_lab.serving.images import ServedPose
from tfagents_lab.trainers.base.supervised import Model, Report, SupervisedTrainer

_log = logging.getLogger(__name__)

_SHOWN = 8
_NOT_IN_PCKH = ("pelvis", "thorax")


class _Found(NamedTuple):
    points: np.ndarray  # [N, K, 3] x and y in the image, and the peak's height.
    sides: np.ndarray  # [N] of the crops, in the image's pixels.
    loss: float


class PoseEstimator(SupervisedTrainer):
    settings_class = PoseSettings
    settings: PoseSettings
    dataset: PosedImages
    tags = MappingProxyType({"pck": "PCK", "pckh": "PCKh", "pixel_error": "Pixel Error"})

    def __init__(
        self,
        settings: PoseSettings,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        model: Any = None,
    ) -> None:
        self._make_model = model
        dataset = PosedImages(settings.part(KeypointSettings), assets or {}, source_assets)
        super().__init__(settings, dataset)
        self._mirrored = self.dataset.mirrored

    def build_network(self) -> keras.Model:
        settings = self.settings
        dataset = self.dataset
        if settings.model:
            shape = (dataset.image_size, dataset.image_size, dataset.channels)
            return own_model.for_heatmaps(
                settings.model, self._make_model, shape, len(dataset.joints)
            )
        return stacked_hourglass(
            dataset.image_size,
            dataset.channels,
            len(dataset.joints),
            settings.stacks,
            settings.width,
        )

    def initialize(self) -> tuple[str, ...]:
        if self.settings.model:
            some = splits.spread(self.dataset.splits.train, self.settings.batch_size)
            batch_norm.start_statistics(self.network, next(self.dataset.batches(some))["inputs"])
        return ()

    def infer(self, inputs: tf.Tensor) -> tf.Tensor:
        if not self.settings.flip:
            return super().infer(inputs)
        return with_mirror_image(super().infer, inputs, self._mirrored)

    def served(self) -> ServedPose:
        mirrored = list(map(int, self._mirrored)) if self.settings.flip else []
        facts: dict[str, Any] = {"joints": list(self.dataset.joints), "mirrored": mirrored}
        facts["crops"] = self.dataset.crops
        deep = [each for each in self.dataset.ranges.values() if each not in ([0, 1], [0, 255])]
        if deep:
            facts["levels"] = deep[0]
        signature = {"image": ([None, None, self.dataset.channels], "float32" if deep else "uint8")}
        return ServedPose(self.final_network(), signature, facts)

    def measure(self, outputs: tf.Tensor, batch: Batch) -> dict[str, tf.Tensor]:
        true = batch["points"]
        errors = tf.norm(heatmaps.peaks(outputs[:, -1])[0] - true, axis=-1)
        right = tf.cast(errors <= self.settings.pck_threshold, tf.float32)
        return {
            "loss": heatmaps.loss(outputs, true, self.settings.heatmap_sigma),
            "pck": heatmaps.mean_where(heatmaps.inside(true), right),
        }

    def score(self, model: Model, records: Sequence[Record], validating: bool) -> Report:
        dataset = self.dataset
        found = self._find(model, records)
        true = np.array([dataset.points(record) for record in records])
        errors = np.linalg.norm(found.points[..., :2] - true, axis=-1)
        limits = {"pck": self.settings.pck_threshold * found.sides}
        heads = [record.label.head for record in records]
        if all(head is not None and math.isfinite(head) for head in heads):
            limits["pckh"] = 0.5 * np.array(heads)
        elif not validating and any(head is not None for head in heads):
            _log.warning("These scores have no PCKh. %s", mpii.NO_HEADS)

        def scores(columns: np.ndarray) -> dict[str, float]:
            mean = np.nansum(columns) / max(np.isfinite(columns).sum(), 1)
            return {name: pck(columns, each) for name, each in limits.items()} | {
                "pixel_error": float(mean)
            }

        summary = scores(errors) | {"loss": found.loss}
        if "pckh" in limits:
            summary["pckh"] = pck(errors[:, ~np.isin(dataset.joints, _NOT_IN_PCKH)], limits["pckh"])
        columns = zip(dataset.joints, errors.T, strict=True)
        tasks = {name: scores(each[:, None]) for name, each in columns if np.isfinite(each).any()}
        rows = zip(records[:_SHOWN], found.points, true, strict=False)
        shown = [
            pictures.with_points(dataset.pixels(record), ours[:, :2], its)
            for record, ours, its in rows
        ]
        files = {"keypoints.csv": self._table(records, found)}
        return Report(summary, tasks, files, {"Keypoints": pictures.grid(shown, columns=4)})

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        records = self.dataset.records_to_predict(paths)
        if self.dataset.crops and any(record.label is None for record in records):
            _log.warning(
                "This run learnt on subjects' boxes, so each image is taken to be one subject's "
                "crop. For whole scenes, give a JSON file with boxes in COCO's or MPII's layout."
            )
        found = self._find(self.models[0], records)
        yield "keypoints.csv", self._table(records, found)
        subjects = defaultdict(list)
        for record, points in zip(records, found.points, strict=True):
            subjects[record.content].append(points[:, :2])
        shown = [Record(path.parent, path.name, content=path) for path in subjects]
        for record, name in zip(shown, listing.output_names(shown), strict=True):
            points = np.concatenate(subjects[record.content])
            picture = pictures.with_points(self.dataset.pixels(record), points)
            yield f"{name}_overlay.png", images.to_png(picture)

    def identity(self) -> dict[str, str]:
        return {"joints": ", ".join(self.dataset.joints)}

    def validation_rules(self) -> str:
        return f"{super().validation_rules()} {self.settings.pck_threshold}"

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, *self.network.input_shape[1:]])

    def _find(self, model: Model, records: Sequence[Record]) -> _Found:
        points, sides, losses, counts = [], [], [], []
        for batch, outputs in self.outputs(model, records):
            losses.append(heatmaps.loss(outputs, batch["points"], self.settings.heatmap_sigma))
            counts.append(np.sum(heatmaps.inside(batch["points"])))
            places, heights = heatmaps.peaks(outputs[:, -1])
            to_image = batch["to_image"].numpy()
            places = places.numpy() @ to_image[:, :, :2].mT + to_image[:, None, :, 2]
            points.append(np.dstack([places, np.clip(heights, 0, 1)]))
            sides.append(to_image[:, 0, 0])
        loss = float(np.dot(losses, counts) / max(sum(counts), 1))
        return _Found(np.concatenate(points), np.concatenate(sides), loss)

    def _table(self, records: Sequence[Record], found: _Found) -> bytes:
        paths = [record.content for record in records]
        return deeplabcut.to_csv(self.dataset.joints, paths, found.points)
