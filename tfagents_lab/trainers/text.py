"""A text classifier: ALBERT, from scratch or from pretrained weights."""

import hashlib
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab import documents
from tfagents_lab.config.supervised import TextSettings
from tfagents_lab.data.texts import Texts
from tfagents_lab.errors import InputError
from tfagents_lab.networks import albert, pretrained
from tfagents_lab.trainers.labelling import LabellingTrainer

_CONFIG = "config.json"


class TextClassifier(LabellingTrainer):
    settings_class = TextSettings
    settings: TextSettings
    dataset: Texts
    ragged = True

    def __init__(self, settings: TextSettings, assets: Mapping[str, bytes] | None = None) -> None:
        super().__init__(settings, Texts(settings, assets or {}))

    def build_network(self) -> keras.Model:
        sizes = self._pretrained_sizes() if self.settings.pretrained else self._own_sizes()
        return albert.classifier(sizes, len(self.dataset.classes.names), self.settings.dropout)

    def initialize(self) -> tuple[str, ...]:
        if not (source := self.settings.pretrained):
            return ()
        return tuple(weight.path for weight in albert.load_pretrained(self.network, source))

    def identity(self) -> dict[str, str]:
        facts = {"tokenizer": hashlib.sha256(self.dataset.tokenizer.model).hexdigest()[:8]}
        facts["layers"] = str(self.network.get_layer("backbone").num_layers)
        return super().identity() | facts

    def example_inputs(self) -> tf.Tensor:
        return tf.ones([1, 3], tf.int32)

    def _own_sizes(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "vocabulary_size": self.dataset.tokenizer.size,
            "embedding_dim": settings.embedding_size,
            "hidden_dim": settings.width,
            "intermediate_dim": 4 * settings.width,
            "num_layers": settings.layers,
            "num_heads": settings.heads,
            "max_sequence_length": settings.max_tokens,
            "dropout": settings.dropout,
        }

    def _pretrained_sizes(self) -> dict[str, Any]:
        """From the run's copy of the model's description, so that only a new run needs the model."""
        source, assets = self.settings.pretrained, self.dataset.assets
        if _CONFIG not in assets:
            assets[_CONFIG] = documents.read_bytes(pretrained.fetch(source, _CONFIG))
        sizes = albert.sizes_of(assets[_CONFIG], source)
        if self.settings.max_tokens > (most := sizes["max_sequence_length"]):
            raise InputError(f"--max_tokens is at most {most} for {source}.")
        return sizes
