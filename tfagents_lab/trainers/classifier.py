"""An image classifier: MobileNetV2, from scratch or from pretrained weights."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from tfagents_lab.config.trainers.classifier import ClassifierSettings
from tfagents_lab.data.labelled_images import LabelledImages
from tfagents_lab.networks import mobilenet
from tfagents_lab.networks.mirroring import with_mirror_image
from tfagents_lab.serving.images import ServedClassifier
from tfagents_lab.trainers.base.labelling import LabellingTrainer


class Classifier(LabellingTrainer):
    settings_class = ClassifierSettings
    settings: ClassifierSettings
    dataset: LabelledImages

    def __init__(
        self, settings: ClassifierSettings, assets: Mapping[str, bytes] | None = None
    ) -> None:
        dataset = LabelledImages(settings, assets or {})
        side = min(dataset.shape[:2])
        self._stride = settings.stride or (8 if side < 64 else 16 if side < 128 else 32)
        super().__init__(settings, dataset)

    def build_network(self) -> keras.Model:
        settings, classes = self.settings, len(self.dataset.classes.names)
        return mobilenet.classifier(
            self.dataset.shape, classes, settings.width_multiplier, self._stride, settings.dropout
        )

    def infer(self, inputs: tf.Tensor) -> tf.Tensor:
        if not self.settings.flip:
            return super().infer(inputs)
        return with_mirror_image(super().infer, inputs)

    def served(self) -> ServedClassifier:
        signature = {"image": ([None, None, self.dataset.shape[2]], "uint8")}
        facts = self.label_facts() | {"flip": self.settings.flip}
        return ServedClassifier(self.final_network(), signature, facts)

    def initialize(self) -> tuple[str, ...]:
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
