"""One network on several devices: a share of the batch on each, or a share of the layers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import nests


def by_rows(function: Callable[[Any], Any], inputs: Any, rows: int, devices: Sequence[str]) -> Any:
    """Returns `function(inputs)` for a nest of `[rows, ...]`, with the devices' outputs joined."""
    if len(devices := devices[:rows]) < 2:
        return function(inputs)
    sizes = [len(range(n, rows, len(devices))) for n in range(len(devices))]
    pieces = [tf.split(leaf, sizes) for leaf in tf.nest.flatten(inputs)]
    outputs = []
    for device, *leaves in zip(devices, *pieces, strict=True):
        with tf.device(device):
            outputs.append(function(tf.nest.pack_sequence_as(inputs, leaves)))
    return nests.join(outputs)


def by_layers(places: Mapping[keras.Layer, str]) -> None:
    """Makes each layer compute on its device, which then holds its activations."""
    for layer, device in places.items():
        layer.call = functools.partial(_on, device, layer.call)


def _on(device: str, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    with tf.device(device):
        return call(*arguments, **keywords)
