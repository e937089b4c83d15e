"""An image classifier: a plain convnet, MobileNetV2 or a ResNet, perhaps pretrained."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config.data.images import LabelledImageSettings
from tfagents_lab.config.trainers.classifier import (
    AUTO,
    CONVNET,
    MOBILENET,
    NO_WEIGHTS,
    RESNETS,
    ClassifierSettings,
)
from tfagents_lab.data import splits
from tfagents_lab.data.vision.labelled_images import LabelledImages
from tfagents_lab.errors import InputError
from tfagents_lab.networks import batch_norm, convnet, mobilenet, own_model, pretrained, resnet
from tfagents_lab.networks.mirroring import with_mirror_image
from tfagents_lab.serving.images import ServedClassifier
from tfagents_lab.trainers.base.labelling import LabellingTrainer

_log = logging.getLogger(__name__)

_NETWORK = "network.txt"  # The asset that says what `--network=auto` came to.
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
        self._read_weights = functools.cache(pretrained.read_weights)
        named = "" if settings.model else self._named_network(settings, assets, source_assets)

        def chosen(photos: bool) -> ClassifierSettings:
            if settings.model:
                return settings
            by_data = "resnet18" if photos and settings.pretrained != NO_WEIGHTS else CONVNET
            return settings.with_network(named or by_data)

        dataset = LabelledImages(
            settings.part(LabelledImageSettings),
            assets or {},
            source_assets,
            from_scratch=lambda photos: _is_from_scratch(chosen(photos)),
        )
        final = chosen(dataset.are_photos)
        if not (settings.model or dataset.reading.stored):
            dataset.assets[_NETWORK] = f"{final.network}\n".encode()
        super().__init__(final, dataset)

    def build_network(self) -> keras.Model:
        settings = self.settings
        shape = self.dataset.shape
        classes = len(self.dataset.classes.names)
        if settings.model:
            return own_model.for_classes(settings.model, self._make_model, shape, classes)
        if settings.network == CONVNET:
            filters = settings.filters or convnet.usual_filters(shape)
            return convnet.classifier(shape, classes, filters, settings.dropout)
        if settings.network in RESNETS:
            return resnet.classifier(settings.network, shape, classes, settings.dropout)
        return mobilenet.classifier(
            shape, classes, settings.width_multiplier, self._stride, settings.dropout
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
        settings = self.settings
        if settings.model:
            some = splits.spread(self.dataset.splits.train, settings.batch_size)
            batch_norm.start_statistics(self.network, next(self.dataset.batches(some))["inputs"])
        if not (source := settings.weights):
            return ()
        backbone = self.network.get_layer("backbone")
        if settings.network == MOBILENET:
            mobilenet.load_pretrained(self.network, settings.width_multiplier, source)
        else:
            resnet.load(backbone, self._resnet_weights(source), settings.network)
            self._read_weights.cache_clear()
        _log.info("%-12s %s, from %s", "Backbone:", settings.network, source)
        if self.teacher:
            self.teacher.catch_up()
        return tuple(weight.path for weight in backbone.weights)

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str]
    ) -> Mapping[str, np.ndarray]:
        """Refuses the run of another network, of which only the head's bias might fit."""
        if self.settings.model or self.settings.weights:
            return weights
        if self.settings.network == MOBILENET:
            mobilenet.require_same_width(self.network, weights)
        kernels = [w for w in self.network.get_layer("backbone").weights if len(w.shape) == 4]
        if not any(np.shape(weights.get(each.path, ())) == tuple(each.shape) for each in kernels):
            raise InputError(
                f"--init_from has none of the convolutions of this {self.settings.network}. Give "
                "the --network, and any --filters, that it was trained with."
            )
        return weights

    def import_weights(self, weights: pretrained.Weights) -> Mapping[str, np.ndarray]:
        """Takes a ResNet's head too, if it has as many classes."""
        if self.settings.network not in RESNETS:
            return super().import_weights(weights)
        backbone = self.network.get_layer("backbone")
        resnet.load(backbone, weights, self.settings.network)
        found = {weight.path: weight.numpy() for weight in backbone.weights}
        if "weight" in (theirs := weights.of_module("fc")):
            head = self.network.get_layer("head")
            bias = theirs.get("bias", np.zeros(len(theirs["weight"]), np.float32))
            found |= {head.kernel.path: theirs["weight"].T, head.bias.path: bias}
        return found

    def identity(self) -> dict[str, str]:
        has_stride = self.settings.network == MOBILENET or self.settings.model
        return super().identity() | ({"--stride": str(self._stride)} if has_stride else {})

    def example_inputs(self) -> tf.Tensor:
        return tf.zeros([1, *self.dataset.shape])

    @property
    def _stride(self) -> int:
        """Pretrained filters expect large maps. From scratch, those cost more than they bring."""
        coarse = _is_from_scratch(self.settings) and not self.dataset.reading.stored
        small, large = (24, 48) if coarse else (64, 128)
        side = min(self.dataset.shape[:2])
        return self.settings.stride or (8 if side < small else 16 if side < large else 32)

    def _named_network(
        self,
        settings: ClassifierSettings,
        assets: Mapping[str, bytes] | None,
        source_assets: Mapping[str, bytes] | None,
    ) -> str:
        """Returns the network that the flags, the run or its first weights have, if any does."""
        if settings.network != AUTO:
            return settings.network
        if kept := assets or source_assets:  # Before there was a choice, runs did not say.
            return kept.get(_NETWORK, MOBILENET.encode()).decode(errors="replace").strip()
        if source := settings.weights or settings.init_from_file:
            return resnet.name_of(self._resnet_weights(str(source)))
        return MOBILENET if settings.init_from else ""

    def _resnet_weights(self, source: str) -> pretrained.Weights:
        try:
            return self._read_weights(source)
        except InputError as error:
            if Path(source).expanduser().is_file():
                raise
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"{cause}. Give --pretrained a ResNet's .safetensors or .pth file, or with a "
                f"connection, hf://timm/MODEL. Or train from scratch with "
                f"--pretrained={NO_WEIGHTS}."
            ) from None


def _is_from_scratch(settings: ClassifierSettings) -> bool:
    """Says whether the network is a built-in one that has never had pretrained weights."""
    if settings.network in RESNETS:
        return settings.pretrained == NO_WEIGHTS
    return not (settings.weights or settings.model)
