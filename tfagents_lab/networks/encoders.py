"""The encoder that an observation space calls for."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks import training_mode
from tfagents_lab.networks.convolution import ImageEncoder
from tfagents_lab.networks.language import GridEncoder, TextEncoder
from tfagents_lab.networks.moments import RunningMoments

Leaves = Mapping[str, Mapping[str, Any]]  # As `envs.spaces.Observations.describe` gives them.


def can_standardize(leaf: Mapping[str, Any]) -> bool:
    """Says whether `--normalize_observations` applies: to vectors, and to unbounded pictures."""
    return leaf["kind"] == "vector" or leaf.get("unbounded", False)


def by_pixel(leaf: Mapping[str, Any]) -> dict[str, Any]:
    """Marks a picture for `--normalize_pixels`, with the least deviation that a pixel may have."""
    span = np.max(np.subtract(leaf.get("largest", 1), leaf.get("smallest", 0)))
    return {**leaf, "grey_level": float(span) / 255}


def make_normalizers(leaves: Leaves, normalize: bool) -> dict[str, RunningMoments]:
    """Returns the running moments of each leaf that a network standardises, by its name."""
    return {
        name: RunningMoments(leaf["shape"], leaf.get("grey_level", 0.0), name=f"moments_{name}")
        for name, leaf in leaves.items()
        if "grey_level" in leaf or (normalize and can_standardize(leaf))
    }


def normalized(
    normalizers: Mapping[str, RunningMoments], inputs: Mapping[str, tf.Tensor], leaves: Leaves
) -> dict[str, tf.Tensor]:
    """Returns the inputs but for the mask and the memory, standardised where they have moments."""
    return {
        name: normalizers[name](tf.cast(inputs[name], tf.float32))
        if name in normalizers
        else inputs[name]
        for name, leaf in leaves.items()
        if leaf["kind"] != "mask"
    }


def unwrapped(seen: Mapping[str, tf.Tensor]) -> Any:
    """Returns what a user's layer is given: one tensor, unless leaves have names of their own."""
    return seen["observation"] if list(seen) == ["observation"] else dict(seen)


def encode(encoder: keras.Layer, seen: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Calls a `SpaceEncoder`, or a user's layer in its place."""
    if isinstance(encoder, SpaceEncoder):
        return encoder(dict(seen))
    return training_mode.call(encoder, unwrapped(seen))


def standardized(leaves: Leaves, normalize: bool) -> Leaves:
    """Returns the leaves without the scales of those that a normaliser has scaled already."""
    return {
        name: {fact: value for fact, value in leaf.items() if fact not in ("smallest", "largest")}
        if "grey_level" in leaf
        or (normalize and can_standardize(leaf) and leaf["dtype"] != "uint8")
        else leaf
        for name, leaf in leaves.items()
    }


@keras.saving.register_keras_serializable(package="tfagents_lab")
class SpaceEncoder(keras.layers.Layer):
    """Joins flattened vectors, one-hot categories and the features of images, grids and texts.

    What the texts mean gates the channels of each image and grid (Chaplot et al., 2018), unless its
    leaf says that it is not `gated`.
    Input: a dictionary with a `[B, ...]` tensor for each of `leaves`. Output: `[B, F]`.
    """

    def __init__(self, leaves: Leaves, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._leaves = tuple(sorted(leaves.items()))
        self.images: dict[str, Any] = {
            name: ImageEncoder(
                leaf.get("largest", 1),
                leaf.get("smallest", 0),
                leaf.get("layers", ()),
                name=f"image_{name}",
            )
            for name, leaf in self._leaves
            if leaf["kind"] == "image"
        } | {
            name: GridEncoder(
                leaf["sizes"], leaf["starts"], leaf.get("layers", ()), name=f"grid_{name}"
            )
            for name, leaf in self._leaves
            if leaf["kind"] == "grid"
        }
        self.texts = {
            name: TextEncoder(leaf["tokens"], *leaf["shape"], name=f"text_{name}")
            for name, leaf in self._leaves
            if leaf["kind"] == "text"
        }
        self.gates: dict[str, keras.Layer] = {}

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        for name, encoder in {**self.images, **self.texts}.items():
            encoder.build(input_shape[name])
        for name, leaf in self._leaves:
            if self.texts and name in self.images and leaf.get("gated", True):
                gate = keras.layers.Dense(self.images[name].channels, name=f"gate_{name}")
                gate.build((None, sum(text.units for text in self.texts.values())))
                self.gates[name] = gate

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        meanings = [encoder(inputs[name]) for name, encoder in self.texts.items()]
        # Twice the sigmoid starts at 1, so the layers that follow keep the scale of their input.
        gates = {
            name: 2 * tf.sigmoid(gate(tf.concat(meanings, 1))) for name, gate in self.gates.items()
        }
        parts = list(meanings)
        for name, leaf in self._leaves:
            if name in self.texts:
                continue
            if name in self.images:
                parts.append(self.images[name](inputs[name], gate=gates.get(name)))
                continue
            flat = tf.reshape(inputs[name], [-1, math.prod(leaf["shape"])])
            if leaf["kind"] == "category":
                columns = tf.unstack(flat - list(leaf["starts"]), axis=1)
                parts += map(tf.one_hot, columns, leaf["sizes"])
            elif "largest" in leaf and flat.dtype == leaf["dtype"]:  # Not standardised bytes.
                parts.append(flat / leaf["largest"])
            else:
                parts.append(flat)
        return tf.concat(parts, axis=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"leaves": dict(self._leaves)}
