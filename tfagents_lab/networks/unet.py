"""The U-Net of Ronneberger et al. (2015) for images, and of Cicek et al. (2016) for volumes.

Convolutions are padded, so the output has the input's size, and strided in place of pooling.
"""

import functools
import re
from collections.abc import Sequence

import keras

from tfagents_lab.networks.batch_norm import BatchNorm


def unet(rank: int, channels: int, classes: int, filters: Sequence[int]) -> keras.Model:
    """Maps `[B, ..., channels]` to `[B, ..., classes]` logits. Each level halves the sides."""
    convolution, upsampling = (
        functools.partial(getattr(keras.layers, name), data_format="channels_last")
        for name in (f"Conv{rank}D", f"Conv{rank}DTranspose")
    )

    def block(x: keras.KerasTensor, width: int, stride: int, name: str) -> keras.KerasTensor:
        for index, step in enumerate((stride, 1)):
            x = convolution(width, 3, step, "same", use_bias=False, name=f"{name}_conv_{index}")(x)
            x = keras.layers.ReLU()(BatchNorm(name=f"{name}_norm_{index}")(x))
        return x

    x = inputs = keras.Input((*[None] * rank, channels))
    skips = []
    for level, width in enumerate(filters):
        skips.append(x := block(x, width, 2 if level else 1, f"down_{level}"))
    for level, width in reversed(list(enumerate(filters[:-1]))):
        x = upsampling(width, 2, 2, name=f"up_{level}_widen")(x)
        x = block(keras.layers.Concatenate()([x, skips[level]]), width, 1, f"up_{level}")
    return keras.Model(inputs, convolution(classes, 1, name="head")(x), name="network")


def unet_stages(network: keras.Model) -> list[list[keras.Layer]]:
    """Returns the layers of each level on the way down, and then of each on the way up."""
    stages: list[list[keras.Layer]] = []
    for layer in network.layers[1:]:  # In the order that they run.
        if re.fullmatch(r"down_\d+_conv_0|up_\d+_widen", layer.name):
            stages.append([])
        stages[-1].append(layer)
    return stages
