"""A text classifier: ALBERT, from scratch or from pretrained weights."""

import hashlib
from collections.abc import Mapping

import keras
import tensorflow as tf

from tfagents_lab.config.data.texts import LabelledTextSettings
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data.text.texts import Texts
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.networks import albert, pretrained
from tfagents_lab.optim.updater import Updater
from tfagents_lab.serving.model import ServedText
from tfagents_lab.trainers.base.labelling import LabellingTrainer

_CONFIG = "config.json"


class TextClassifier(LabellingTrainer):
    """Trains ALBERT to give each text one label."""

    settings_class = TextSettings
    settings: TextSettings
    dataset: Texts
    ragged = True

    def __init__(
        self,
        settings: TextSettings,
        assets: Mapping[str, bytes] | None = None,
        source_assets: Mapping[str, bytes] | None = None,
    ) -> None:
        if _CONFIG in (source_assets or {}) and not (settings.pretrained or settings.tokenizer):
            raise InputError(
                f"--init_from={settings.init_from} has a pretrained model's sizes and needs its "
                "low rate. Give the --pretrained of that run too."
            )
        super().__init__(
            settings, Texts(settings.part(LabelledTextSettings), assets or {}, source_assets)
        )

    def build_network(self) -> keras.Model:
        classes = len(self.dataset.classes.names)
        dropout = self.settings.dropout
        if self.settings.pretrained:  # Which had no dropout inside.
            return albert.classifier(self._pretrained_sizes(), classes, 0.0, dropout)
        return albert.classifier(self._own_sizes(), classes, dropout, dropout)

    def initialize(self) -> tuple[str, ...]:
        if not (source := self.settings.pretrained):
            return ()
        return tuple(weight.path for weight in albert.load_pretrained(self.network, source))

    def rate(self, updater: Updater, step: int) -> float:
        warmup = self.settings.warmup_share * self.final_step
        ramp = min(1.0, (step + self.update_size) / warmup) if warmup else 1.0
        return ramp * super().rate(updater, step)

    def served(self) -> ServedText:
        facts = self.label_facts() | {"max_tokens": self.settings.max_tokens}
        return ServedText(self.final_network(), {"tokens": ([None], "int32")}, facts)

    def identity(self) -> dict[str, str]:
        facts = {"tokenizer": hashlib.sha256(self.dataset.tokenizer.model).hexdigest()[:8]}
        sizes = self.network.get_layer("backbone").sizes
        facts |= {"layers": str(sizes.num_hidden_layers), "heads": str(sizes.num_attention_heads)}
        return super().identity() | facts

    def example_inputs(self) -> tf.Tensor:
        return tf.ones([1, 3], tf.int32)

    def _own_sizes(self) -> albert.Sizes:
        settings = self.settings
        return albert.Sizes(
            vocab_size=self.dataset.tokenizer.size,
            max_position_embeddings=settings.max_tokens,
            embedding_size=settings.embedding_size,
            hidden_size=settings.width,
            intermediate_size=4 * settings.width,
            num_hidden_layers=settings.layers,
            num_attention_heads=settings.heads,
        )

    def _pretrained_sizes(self) -> albert.Sizes:
        """Reads the run's copy of config.json, so that only a new run needs the model."""
        source = self.settings.pretrained
        assets = self.dataset.assets
        if _CONFIG not in assets:
            assets[_CONFIG] = documents.read_bytes(pretrained.fetch(source, _CONFIG))
        sizes = albert.Sizes.parse(assets[_CONFIG], source)
        if self.settings.max_tokens > sizes.max_position_embeddings:
            raise InputError(
                f"--max_tokens is at most {sizes.max_position_embeddings} for {source}."
            )
        layers = self.settings.pretrained_layers or sizes.num_hidden_layers
        return sizes._replace(num_hidden_layers=layers)
