"""Mixed precision for any network: its products and convolutions in 16 bits, and nothing else."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing.private import sublayers

_PRODUCTS = ("Dense", "EinsumDense", "Conv", "DepthwiseConv", "SeparableConv")
_HEADS = ("head", "by_memory", "place", "moves")  # The painter's and the metric network's too.
_NARROWEST = 32  # A linear layer with fewer units is taken for a head.


def mix(networks: Iterable[keras.Layer], policy: str) -> None:
    """Weights stay float32, and so does what each layer returns. Call it before any trace."""
    layers = {id(layer): layer for network in networks for layer in sublayers(network)}
    for layer in layers.values():
        own = type(layer).__module__.startswith("keras.")
        if own and type(layer).__name__.startswith(_PRODUCTS) and not _is_head(layer):
            layer.dtype_policy = policy
            layer.call = functools.partial(_widened, layer.call)


def _is_head(layer: keras.Layer) -> bool:
    """Logits and values keep every bit: PPO's ratios and Q's errors are small differences."""
    linear = layer.activation is keras.activations.linear
    return layer.name.endswith(_HEADS) or (linear and getattr(layer, "units", 99) < _NARROWEST)


def _widened(call: Callable[..., tf.Tensor], *arguments: Any, **keywords: Any) -> tf.Tensor:
    return tf.cast(call(*arguments, **keywords), tf.float32)
