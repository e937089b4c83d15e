"""ALBERT (Lan et al., 2020): a narrow embedding, and one transformer layer applied many times.

KerasHub has it too, but its release 0.32 cannot be imported beside Keras 3.16.
"""

import json
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained

_SHARED = "encoder.albert_layer_groups.0.albert_layers.0"
_THEIR_NAMES = {  # Of our layers, in a pretrained model's file.
    "tokens": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
    "projection": "encoder.embedding_hidden_mapping_in",
    **{name: f"{_SHARED}.attention.{name}" for name in ("query", "key", "value")},
    "attention": f"{_SHARED}.attention.dense",
    "attention_norm": f"{_SHARED}.attention.LayerNorm",
    "expand": f"{_SHARED}.ffn",
    "contract": f"{_SHARED}.ffn_output",
    "output_norm": f"{_SHARED}.full_layer_layer_norm",
}
# The heads of the tasks that it was trained on, and a table of counting numbers.
_UNNEEDED = ("pooler.*", "predictions.*", "*classifier.*", "qa_outputs.*", "*.position_ids")


class Sizes(NamedTuple):
    """The network's sizes, named as in a pretrained model's config.json."""

    vocab_size: int
    max_position_embeddings: int
    embedding_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int

    @classmethod
    def parse(cls, config: bytes, source: str) -> Self:
        wanted = {"model_type": "albert", "hidden_act": "gelu_new"}
        wanted_too = {"num_hidden_groups": 1, "inner_group_num": 1}
        try:
            entries = json.loads(config)
            if entries.items() >= (wanted | wanted_too).items():
                return cls(*(int(entries[name]) for name in cls._fields))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            pass
        raise InputError(f"--pretrained={source}: its config.json is not that of an ALBERT v2.")


def classifier(sizes: Sizes, classes: int, inner_dropout: float, dropout: float) -> keras.Model:
    """Maps `[B, L]` tokens, of which 0 pads, to `[B, classes]` logits."""
    tokens = keras.Input((None,), dtype="int32")
    features = Albert(sizes, inner_dropout, name="backbone")(tokens)
    logits = keras.layers.Dense(classes, name="head")(keras.layers.Dropout(dropout)(features))
    return keras.Model(tokens, logits, name="network")


def load_pretrained(network: keras.Model, source: str) -> list[keras.Variable]:
    """Gives the backbone a pretrained model's weights, and returns the variables that it set."""
    backbone = network.get_layer("backbone")
    path = pretrained.fetch(source, "model.safetensors")
    theirs = pretrained.read_weights(str(path), prefix="albert.")
    try:
        for name, layer in backbone.parts.items():
            weight = theirs[f"{_THEIR_NAMES[name]}.weight"]
            if name == "positions":  # A single text is all of the first segment.
                weight = weight + theirs["embeddings.token_type_embeddings.weight"][0]
            if isinstance(layer, keras.layers.Embedding):
                layer.set_weights([weight])
            else:
                layer.set_weights([weight.T, theirs[f"{_THEIR_NAMES[name]}.bias"]])
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{path}: lacks a weight of ALBERT, or has another shape: {error}"
        ) from None
    theirs.require_all_used("an ALBERT v2", _UNNEEDED)
    return backbone.weights


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Albert(keras.layers.Layer):
    """Maps `[B, L]` tokens to their mean state `[B, hidden_size]`. The paper takes the first."""

    def __init__(self, sizes: Sizes, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes = Sizes(*sizes)
        self.parts: dict[str, keras.Layer] = {}
        self.dropout = keras.layers.Dropout(dropout, name="dropout")

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        sizes = self.sizes
        narrow = sizes.embedding_size
        wide = sizes.hidden_size
        inner = sizes.intermediate_size

        def add(layer: keras.Layer, inputs: int) -> None:
            layer.build((None, None, inputs))
            self.parts[layer.name] = layer

        def small() -> keras.Initializer:
            return keras.initializers.TruncatedNormal(stddev=0.02)

        for name, count in {
            "tokens": sizes.vocab_size,
            "positions": sizes.max_position_embeddings,
        }.items():
            add(keras.layers.Embedding(count, narrow, small(), name=name), count)
        for name, size in {"embedding": narrow, "attention": wide, "output": wide}.items():
            add(keras.layers.LayerNormalization(epsilon=1e-12, name=f"{name}_norm"), size)
        shapes = dict.fromkeys(("query", "key", "value", "attention"), (wide, wide))
        shapes |= {"projection": (narrow, wide), "expand": (wide, inner), "contract": (inner, wide)}
        for name, (inputs, outputs) in shapes.items():
            add(keras.layers.Dense(outputs, kernel_initializer=small(), name=name), inputs)

    def call(self, tokens: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        parts = self.parts
        length = tf.shape(tokens)[1]
        x = parts["tokens"](tokens) + parts["positions"](tf.range(length))
        x = self.dropout(parts["embedding_norm"](x), training=training)
        x = parts["projection"](x)
        present = tf.expand_dims(tf.cast(tokens > 0, x.dtype), 2)
        for _ in range(self.sizes.num_hidden_layers):
            attended = parts["attention"](self._attend(x, present))
            x = parts["attention_norm"](x + self.dropout(attended, training=training))
            fed = parts["contract"](keras.ops.gelu(parts["expand"](x), approximate=True))
            x = parts["output_norm"](x + self.dropout(fed, training=training))
        return tf.reduce_sum(x * present, 1) / tf.reduce_sum(present, 1)

    def _attend(self, x: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        heads = self.sizes.num_attention_heads
        batch, length, _ = tf.unstack(tf.shape(x))
        depth = self.sizes.hidden_size // heads
        query, key, value = (
            tf.transpose(
                tf.reshape(self.parts[name](x), [batch, length, heads, depth]), [0, 2, 1, 3]
            )
            for name in ("query", "key", "value")
        )
        scores = tf.matmul(query, key, transpose_b=True) * depth**-0.5
        shares = tf.nn.softmax(scores - 1e4 * (1 - tf.reshape(present, [batch, 1, 1, length])))
        mixed = tf.transpose(tf.matmul(shares, value), [0, 2, 1, 3])
        return tf.reshape(mixed, [batch, length, heads * depth])

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        return input_shape[0], self.sizes.hidden_size

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sizes": list(self.sizes), "dropout": self.dropout.rate}
