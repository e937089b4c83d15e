"""A plain convolutional classifier, which learns small images from scratch soonest on a CPU."""

import math
from collections.abc import Sequence

import keras

from tfagents_lab.networks.batch_norm import BatchNorm

_FILTERS = (24, 48, 96, 128, 192, 256)
_LAST_SIDE = 8  # Maps are halved until their longer side is at most this.
_LAYOUT = {"data_format": "channels_last"}  # Else keras.json would choose.


def usual_filters(shape: tuple[int, int, int]) -> tuple[int, ...]:
    """Returns the channels of as many stages as images of this shape need."""
    halvings = max(1, math.ceil(math.log2(max(shape[:2]) / _LAST_SIDE)))
    return _FILTERS[: 1 + halvings]


def classifier(
    shape: tuple[int, int, int], classes: int, filters: Sequence[int], dropout: float
) -> keras.Model:
    """Maps `[B, H, W, C]` images from 0 to 1 to `[B, classes]` logits.

    The first stage has one convolution and the others two. Each stage ends by halving the sides.
    """
    x = pixels = keras.Input(shape)
    for stage, width in enumerate(filters):
        if stage:
            x = _block(x, width, f"{stage}_0", halve=False)
        x = _block(x, width, f"{stage}_1", halve=True)
    backbone = keras.Model(pixels, x, name="backbone")
    images = keras.Input(shape)
    maps = backbone(keras.layers.Rescaling(2, offset=-1)(images))
    features = keras.layers.Dropout(dropout)(keras.layers.Flatten(**_LAYOUT)(maps))
    small = keras.initializers.RandomNormal(stddev=0.01)
    head = keras.layers.Dense(classes, kernel_initializer=small, name="head")
    return keras.Model(images, head(features), name="network")


def _block(x: keras.KerasTensor, width: int, name: str, halve: bool) -> keras.KerasTensor:
    """Pooling comes before batch norm, which then has a quarter of the work."""
    with keras.name_scope("backbone"):
        x = keras.layers.Conv2D(
            width, 3, padding="same", use_bias=False, name=f"conv_{name}", **_LAYOUT
        )(x)
        if halve:
            x = keras.layers.MaxPooling2D(2, padding="same", **_LAYOUT)(x)
        return keras.layers.ReLU()(BatchNorm(name=f"norm_{name}")(x))
