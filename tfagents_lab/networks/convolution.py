"""The convolutional encoder of images."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.errors import InputError

_NATURE_SIDE = 36  # The smallest image that the network of Mnih et al. (2015) can take.
_NATURE_PLAN = ((32, 8, 4), (64, 4, 2), (64, 3, 1), (512,))
_SMALL_PLAN = ((16, 3, 1), (32, 3, 1), (128,))


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ImageEncoder(keras.layers.Layer):
    """The network of Mnih et al. (2015), or for small images, two 3 x 3 convolutions.

    Input: `[B, H, W]`, `[B, H, W, C]`, `[B, C, H, W]` or a stack `[B, S, H, W, C]`, from
    `smallest` to `largest`, which are numbers or lists that broadcast against one image.
    Output: `[B, 512]`, or `[B, 128]` for small images. `layers` replace both networks: they are
    each convolution's filters, kernel and stride, and then the dense layer's units.
    """

    def __init__(
        self, largest: Any, smallest: Any = 0, layers: Sequence[Sequence[int]] = (), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._largest = np.array(largest, float)
        self._smallest = np.array(smallest, float)
        self._plan = tuple(map(tuple, layers))

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = _channels_last(tf.zeros([1, *input_shape[1:]])).shape
        if self._plan or min(shape[1:3]) >= _NATURE_SIDE:
            self.stages = stages_of(tuple(shape), self._plan or _NATURE_PLAN, "valid")
        else:
            self.stages = stages_of(tuple(shape), _SMALL_PLAN, "same")

    @property
    def channels(self) -> int:
        """The filters of its last convolution, once it is built."""
        return self.stages[-3].filters

    def call(self, images: tf.Tensor, gate: tf.Tensor | None = None) -> tf.Tensor:
        """A `gate` `[B, channels]` multiplies the last convolution's maps."""
        features = tf.cast(_channels_last(images), tf.float32)
        if self._smallest.any():
            features -= _per_channel(self._smallest, images)
        features *= _per_channel(1 / (self._largest - self._smallest), images)
        for stage in self.stages:
            if gate is not None and isinstance(stage, keras.layers.Flatten):
                features *= tf.cast(gate, features.dtype)[:, None, None]
            features = stage(features)
        return features

    def get_config(self) -> dict[str, Any]:
        bounds = {"largest": self._largest.tolist(), "smallest": self._smallest.tolist()}
        return super().get_config() | bounds | {"layers": self._plan}


def stages_of(
    shape: tuple[int | None, ...], layers: Sequence[Sequence[int]], padding: str
) -> list[keras.Layer]:
    """Returns built convolutions for `[B, H, W, C]` maps, a flattening and a dense layer."""
    *plan, (units,) = layers
    if padding == "valid":
        _require_room(plan, min(side or 1 for side in shape[1:3]))

    def options(name: str) -> dict[str, Any]:
        initializer = keras.initializers.Orthogonal(math.sqrt(2))
        return {"activation": "relu", "kernel_initializer": initializer, "name": name}

    stages = [
        *(
            keras.layers.Conv2D(*sizes, padding, "channels_last", **options(f"conv_{index}"))
            for index, sizes in enumerate(plan)
        ),
        keras.layers.Flatten("channels_last", name="flatten"),
        keras.layers.Dense(units, **options("dense")),
    ]
    for stage in stages:
        stage.build(shape)
        shape = stage.compute_output_shape(shape)
    return stages


def _require_room(plan: Sequence[Sequence[int]], side: int) -> None:
    left = side
    for _, kernel, stride in plan:
        if (left := (left - kernel) // stride + 1) < 1:
            raise InputError(f"--image_layers leave nothing of a picture that is {side} across.")


def _per_channel(values: np.ndarray, images: tf.Tensor) -> Any:
    """Returns a number as it is, and other values laid out as the images will be."""
    if not values.ndim:
        return float(values)
    return _channels_last(tf.broadcast_to(values.astype(np.float32), [1, *images.shape[1:]]))


def _channels_last(images: tf.Tensor) -> tf.Tensor:
    if len(images.shape) == 3:
        return images[..., None]
    if len(images.shape) == 5:
        _, stack, height, width, colours = images.shape
        stacked = tf.transpose(images, [0, 2, 3, 1, 4])
        return tf.reshape(stacked, [-1, height, width, stack * colours])
    _, first, middle, last = images.shape
    # A square board may have more planes than rows. Otherwise, channels are the shorter end.
    channels_first = first != middle and (middle == last or first < last)
    return tf.transpose(images, [0, 2, 3, 1]) if channels_first else images
