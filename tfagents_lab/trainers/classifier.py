"""An image classifier: MobileNetV2, from scratch or from pretrained weights."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.data.images import LabelledImageSettings
from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.data import splits
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.networks import batch_norm, mobilenet, own_model
from tfagents_lab.networks.mirroring import with_mirror_image
from tfagents_lab.runtime.storage.checkpoints import load_chosen
from tfagents_lab.serving.images import ServedClassifier
from tfagents_lab.trainers.base.labelling import LabellingTrainer

_OF_BYTES = ([0, 1], [0, 255])  # Ranges of levels that an export takes as bytes.


class Classifier(LabellingTrainer):
    settings_class = ClassifierSettings
    settings: ClassifierSettings
    dataset: LabelledImages

    def __init__(
        self,
        settings: ClassifierSettings,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
        model: Any = None,
    ) -> None:
        self._make_model = model
        dataset = LabelledImages(
            settings.part(LabelledImageSettings), assets or {}, source_assets, settings.from_scratch
        )
        # Pretrained filters expect large maps. From scratch, those cost more than they bring.
        coarse = settings.from_scratch and not dataset.reading.stored
        small, large = (24, 48) if coarse else (64, 128)
        side = min(dataset.shape[:2])
        self._stride = settings.stride or (8 if side < small else 16 if side < large else 32)
        super().__init__(settings, dataset)

    def build_network(self) -> keras.Model:
        settings = self.settings
        classes = len(self.dataset.classes.names)
        if settings.model:
            return own_model.for_classes(
                settings.model, self._make_model, self.dataset.shape, classes
            )
        return mobilenet.classifier(
            self.dataset.shape, classes, settings.width_multiplier, self._stride, settings.dropout
        )

    def infer(self, inputs: tf.Tensor) -> tf.Tensor:
        if not self.settings.flip:
            return super().infer(inputs)
        return with_mirror_image(super().infer, inputs)

    def served(self) -> ServedClassifier:
        facts = self.label_facts() | {"flip": self.settings.flip}
        deep = [limits for limits in self.dataset.ranges.values() if limits not in _OF_BYTES]
        if deep:
            facts["levels"] = deep[0]
        signature = {"image": ([None, None, self.dataset.shape[2]], "float32" if deep else "uint8")}
        return ServedClassifier(self.final_network(), signature, facts)

    def initialize(self) -> tuple[str, ...]:
        if self.settings.model:
            some = splits.spread(self.dataset.splits.train, self.settings.batch_size)
            batch_norm.start_statistics(self.network, next(self.dataset.batches(some))["inputs"])
        if self.settings.init_from and self.settings.from_scratch:
            mobilenet.require_same_width(
                self.network, load_chosen(self.settings.init_from).variables
            )
        if not (source := self.settings.pretrained):
            return ()
        loaded = mobilenet.load_pretrained(self.network, self.settings.width_multiplier, source)
        if self.teacher:
            self.teacher.catch_up()
        return tuple(weight.path for weight in loaded)

    def identity(self) -> dict[str, str]:
        return super().identity() | {"--stride": str(self._stride)}

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, *self.dataset.shape])
