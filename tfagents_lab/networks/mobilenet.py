"""MobileNetV2 (Sandler et al., 2018): Keras's own, with a smaller stride for small images."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained
from tfagents_lab.networks.batch_norm import BatchNorm

_LAST_BLOCK_CHANNELS = 320  # At a width multiplier of 1.
_UNSTRIDED = {32: (), 16: ("block_1_depthwise",), 8: ("block_1_depthwise", "Conv1")}


def classifier(
    shape: tuple[int, int, int], classes: int, multiplier: float, stride: int, dropout: float
) -> keras.Model:
    """Maps `[B, H, W, C]` images from 0 to 1 to `[B, classes]` logits."""

    def adapted(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.layers.ZeroPadding2D):  # It suits only even sides.
            return keras.layers.Identity(name=layer.name)
        if isinstance(layer, keras.layers.BatchNormalization):
            return BatchNorm(epsilon=layer.epsilon, name=layer.name)
        config = layer.get_config()
        if "padding" in config:
            config["padding"] = "same"
        if layer.name in _UNSTRIDED[stride]:
            config["strides"] = 1
        return type(layer).from_config(config)

    original = _original(multiplier)
    with keras.name_scope("backbone"):
        backbone = keras.models.clone_model(original, clone_function=adapted)
    backbone.name = "backbone"
    images = keras.Input(shape)
    colour = images if shape[2] == 3 else keras.layers.Concatenate()([images] * 3)
    features = backbone(keras.layers.Rescaling(2, offset=-1)(colour))
    features = keras.layers.Dropout(dropout)(
        keras.layers.GlobalAveragePooling2D("channels_last")(features)
    )
    return keras.Model(images, keras.layers.Dense(classes, name="head")(features), name="network")


def load_pretrained(network: keras.Model, multiplier: float, source: str) -> None:
    """Gives the backbone the weights of `imagenet` or of a file."""
    weights = source if source == "imagenet" else str(Path(source).expanduser())
    try:
        original = _original(multiplier, weights)
    except Exception as error:  # A failed download raises just that.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"--pretrained={source} cannot be loaded into a MobileNetV2 of --width_multiplier="
            f"{multiplier}, without its top: {cause}"
        ) from None
    if weights.endswith(".weights.h5"):
        pretrained.require_none_left_over(Path(weights), "a MobileNetV2", len(original.weights))
    network.get_layer("backbone").set_weights(original.get_weights())


def require_same_width(network: keras.Model, saved: Mapping[str, Any]) -> None:
    """Raises if the saved variables are of a MobileNetV2 with another width, so that few fit."""
    kernel = network.get_layer("backbone").get_layer("block_16_project").kernel
    if kernel.path in saved and (theirs := np.shape(saved[kernel.path])[-1]) != kernel.shape[-1]:
        raise InputError(
            "--init_from is a MobileNetV2 of another width. Give the --width_multiplier of its "
            f"flags.cfg, which is about {theirs / _LAST_BLOCK_CHANNELS:.2g}."
        )


def _original(multiplier: float, weights: str | None = None) -> keras.Model:
    """Returns Keras's network without its top, with channels last whatever keras.json says."""
    users_layout = keras.config.image_data_format()
    keras.config.set_image_data_format("channels_last")  # It takes no argument for that.
    try:
        with warnings.catch_warnings(action="ignore"):  # That the input's size is left open.
            return keras.applications.MobileNetV2((None, None, 3), multiplier, False, weights)
    finally:
        keras.config.set_image_data_format(users_layout)
