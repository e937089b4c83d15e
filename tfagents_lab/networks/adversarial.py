"""Generators and discriminators of `[B, H, W, C]` pictures from 0 to 1.

`dcgan` follows Radford et al. (2016). Its discriminator has no batch norm, which would mix the
samples that a gradient penalty takes one by one.
"""

import math

import keras

from tfagents_lab.networks.batch_norm import BatchNorm

_Shape = tuple[int, int, int]
_SMALLEST = 7  # Maps are halved until their longer side is at most this.
_UNITS_PER_CHANNEL = 8  # Of an MLP's `width`.
_LAYOUT = {"data_format": "channels_last"}  # Else keras.json would choose.


def generator(
    kind: str, noise_size: int, shape: _Shape, width: int, dense_units: int = 0
) -> keras.Model:
    """Maps `[B, noise_size]` noise to pictures. `dense_units` are a first layer of a `dcgan`."""

    def activated(x: keras.KerasTensor, index: int) -> keras.KerasTensor:
        return keras.layers.ReLU()(BatchNorm(name=f"norm_{index}")(x))

    x = noise = keras.Input((noise_size,))
    if kind == "mlp" or not (levels := _levels(shape)):
        for index in range(2):
            x = activated(
                keras.layers.Dense(_UNITS_PER_CHANNEL * width, name=f"dense_{index}")(x), index
            )
        x = keras.layers.Reshape(shape)(keras.layers.Dense(math.prod(shape), name="head")(x))
    else:
        first = (*(math.ceil(side / 2**levels) for side in shape[:2]), width * 2 ** (levels - 1))
        if dense_units:
            x = activated(keras.layers.Dense(dense_units, name="hidden")(x), levels)
        x = keras.layers.Reshape(first)(keras.layers.Dense(math.prod(first), name="dense")(x))
        for level in reversed(range(levels)):
            filters = width * 2 ** (level - 1) if level else shape[2]
            x = keras.layers.Conv2DTranspose(filters, 4, 2, "same", name=f"up_{level}", **_LAYOUT)(
                activated(x, level)
            )
        excess = (0, x.shape[1] - shape[0]), (0, x.shape[2] - shape[1])
        x = keras.layers.Cropping2D(excess, **_LAYOUT)(x)
    pictures = keras.layers.Rescaling(0.5, offset=0.5)(keras.layers.Activation("tanh")(x))
    return keras.Model(noise, pictures, name="network")


def discriminator(kind: str, shape: _Shape, width: int, dense_units: int = 0) -> keras.Model:
    """Gives `[B, 1]` scores, which are higher for what seems real.

    `dense_units` are a last hidden layer of a `dcgan`, through which it sees a picture as a whole.
    """
    pictures = keras.Input(shape)
    x = keras.layers.Rescaling(2, offset=-1)(pictures)
    levels = 0 if kind == "mlp" else _levels(shape)
    for level in range(levels):
        x = keras.layers.Conv2D(width * 2**level, 4, 2, "same", name=f"down_{level}", **_LAYOUT)(x)
        x = keras.layers.LeakyReLU(0.2)(x)
    x = keras.layers.Flatten(**_LAYOUT)(x)
    hidden = [dense_units] * bool(dense_units) if levels else [_UNITS_PER_CHANNEL * width] * 2
    for index, units in enumerate(hidden):
        x = keras.layers.Dense(units, name=f"dense_{index}")(x)
        x = keras.layers.LeakyReLU(0.2)(x)
    return keras.Model(pictures, keras.layers.Dense(1, name="head")(x), name="discriminator")


def _levels(shape: _Shape) -> int:
    return max(0, math.ceil(math.log2(max(shape[:2]) / _SMALLEST)))
