"""One network on several devices: a share of the batch on each, or a share of the layers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf


def by_rows(
    function: Callable[[tf.Tensor], tf.Tensor], inputs: tf.Tensor, rows: int, devices: Sequence[str]
) -> tf.Tensor:
    """`function(inputs)`, for `[rows, ...]` inputs. Outputs are joined, so a loss sees them all."""
    if len(devices := devices[:rows]) < 2:
        return function(inputs)
    sizes, outputs = [len(range(n, rows, len(devices))) for n in range(len(devices))], []
    for device, part in zip(devices, tf.split(inputs, sizes), strict=True):
        with tf.device(device):
            outputs.append(function(part))
    return tf.concat(outputs, axis=0)


def by_layers(places: Mapping[keras.Layer, str]) -> None:
    """From now on each layer computes on its device, which holds its activations."""
    for layer, device in places.items():
        layer.call = functools.partial(_on, device, layer.call)


def _on(device: str, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    with tf.device(device):
        return call(*arguments, **keywords)
