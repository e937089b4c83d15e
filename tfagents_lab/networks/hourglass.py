"""The stacked hourglass of Newell, Yang and Deng (2016)."""

from typing import TypeAlias

import keras

from tfagents_lab.networks.batch_norm import BatchNorm

_DEPTH = 4  # Times that an hourglass halves its maps.
_LAYOUT = {"data_format": "channels_last"}  # Else keras.json would choose.

_Maps: TypeAlias = keras.KerasTensor


def stacked_hourglass(
    side: int, channels: int, joints: int, stacks: int, width: int
) -> keras.Model:
    """Maps `[B, S, S, channels]` images to `[B, stacks, S / 4, S / 4, joints]` heatmaps."""
    images = keras.Input((side, side, channels))
    x = keras.layers.Conv2D(width // 4, 7, 2, "same", use_bias=False, name="stem", **_LAYOUT)(
        images
    )
    x = _residual(_activated(x, "stem_norm"), width // 2, "stem_0")
    x = _residual(keras.layers.MaxPooling2D(**_LAYOUT)(x), width // 2, "stem_1")
    x = _residual(x, width, "stem_2")
    heatmaps = []
    for stack in range(stacks):
        name = f"stack_{stack}"
        features = _residual(_hourglass(x, _DEPTH, name), width, f"{name}_out")
        features = _activated(_mixed(features, width, f"{name}_mix"), f"{name}_mix_norm")
        # Nearly all of a target is 0, so that is where the heatmaps start.
        head = keras.layers.Conv2D(
            joints, 1, kernel_initializer="zeros", name=f"{name}_head", **_LAYOUT
        )
        heatmaps.append(head(features))
        if stack + 1 < stacks:
            x += _mixed(features, width, f"{name}_features") + _mixed(
                heatmaps[-1], width, f"{name}_back"
            )
    return keras.Model(images, keras.ops.stack(heatmaps, axis=1), name="network")


def _hourglass(x: _Maps, depth: int, stack: str) -> _Maps:
    width = x.shape[-1]
    name = f"{stack}_level_{depth}"
    low = _residual(keras.layers.MaxPooling2D(**_LAYOUT)(x), width, f"{name}_down")
    low = _hourglass(low, depth - 1, stack) if depth > 1 else _residual(low, width, f"{name}_waist")
    low = keras.layers.UpSampling2D(**_LAYOUT)(_residual(low, width, f"{name}_up"))
    return _residual(x, width, f"{name}_skip") + low


def _residual(x: _Maps, width: int, name: str) -> _Maps:
    y = x
    for index, (filters, kernel) in enumerate([(width // 2, 1), (width // 2, 3), (width, 1)]):
        y = _activated(y, f"{name}_norm_{index}")
        y = keras.layers.Conv2D(
            filters, kernel, padding="same", use_bias=False, name=f"{name}_conv_{index}", **_LAYOUT
        )(y)
    return y + (x if x.shape[-1] == width else _mixed(x, width, f"{name}_widen"))


def _activated(x: _Maps, name: str) -> _Maps:
    return keras.layers.ReLU()(BatchNorm(name=name)(x))


def _mixed(x: _Maps, width: int, name: str) -> _Maps:
    return keras.layers.Conv2D(width, 1, use_bias=False, name=name, **_LAYOUT)(x)
