"""ALBERT (Lan et al., 2020), from KerasHub, under a classifier's head."""

import json
from collections.abc import Mapping
from typing import Any

import keras

from tfagents_lab import documents, extras
from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained

# KerasHub's name for each size, and its name in a pretrained model's config.json.
_SIZES = {
    "vocabulary_size": "vocab_size",
    "embedding_dim": "embedding_size",
    "hidden_dim": "hidden_size",
    "intermediate_dim": "intermediate_size",
    "num_layers": "num_hidden_layers",
    "num_heads": "num_attention_heads",
    "num_groups": "num_hidden_groups",
    "num_inner_repetitions": "inner_group_num",
    "max_sequence_length": "max_position_embeddings",
    "num_segments": "type_vocab_size",
}


def classifier(sizes: Mapping[str, Any], classes: int, dropout: float) -> keras.Model:
    """Maps `[B, L]` tokens, of which 0 pads, to `[B, classes]` logits. `sizes` are KerasHub's.

    The head reads the mean over all tokens, where the paper's reads the first token alone.
    """
    with keras.name_scope("backbone"):
        backbone = _backbone_class()(**sizes, name="backbone")
    tokens = keras.Input((None,), dtype="int32")
    present = keras.ops.not_equal(tokens, 0)
    inputs = {"token_ids": tokens, "segment_ids": keras.ops.zeros_like(tokens)}
    states = backbone(inputs | {"padding_mask": keras.ops.cast(present, "int32")})[
        "sequence_output"
    ]
    features = keras.layers.GlobalAveragePooling1D()(states, mask=present)
    logits = keras.layers.Dense(classes, name="head")(keras.layers.Dropout(dropout)(features))
    return keras.Model(tokens, logits, name="network")


def sizes_of(config: bytes, source: str) -> dict[str, int]:
    """Of a pretrained model, from its config.json."""
    try:
        entries = json.loads(config)
        # With a registered name, KerasHub would build whichever class the file asks for.
        if entries["model_type"] == "albert" and "registered_name" not in entries:
            return {name: int(entries[theirs]) for name, theirs in _SIZES.items()}
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InputError(f"--pretrained={source}: its config.json is not that of an ALBERT model.")


def load_pretrained(network: keras.Model, source: str) -> list[keras.Variable]:
    """Returns the variables that it set."""
    sizes_of(documents.read_bytes(pretrained.fetch(source, "config.json")), source)
    folder, backbone = (
        pretrained.fetch(source, "model.safetensors").parent,
        network.get_layer("backbone"),
    )
    try:
        backbone.set_weights(_backbone_class().from_preset(str(folder.absolute())).get_weights())
    except Exception as error:  # KerasHub and the file's reader share no base class.
        raise InputError(f"--pretrained={source} cannot be loaded: {error}") from None
    return backbone.weights


def _backbone_class() -> Any:
    return extras.require("keras_hub", "text").models.AlbertBackbone
