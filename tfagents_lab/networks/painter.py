"""SPIRAL's policy and critic (Ganin et al., 2018), with its decoder as maps over the pen's grid.

The paper decodes a place from the LSTM's output alone. Here the encoder's maps go to the decoder
too, so that what is learnt of one place holds for all.
"""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import nests

_Tensors = Mapping[str, tf.Tensor]
# Nearly every random stroke spoils a copy, so an unguided pen soon stays up for good. These logits
# for missing ink, and for such ink near the pen, make the first strokes worth learning from.
_TO_INK = 4.0
_TO_NEAR_INK = 6.0


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Painter(keras.Model):
    """Maps a canvas's observation and `memory` to `logits`, `value` and the next `memory`.

    The decoder is autoregressive: a place, and given that, whether the pen is down. It works
    that out for every place at once, so `logits` are the joint ones, `[B, places * 2]`.
    """

    def __init__(
        self,
        grid: int,
        width: int,
        lstm_units: int,
        conditional: bool,
        ink_prior: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.grid = grid
        self.width = width
        self.lstm_units = lstm_units
        self.conditional = conditional
        self.ink_prior = ink_prior
        self.memory_size = 2 * lstm_units

        def convolution(name: str, filters: int, stride: int = 1) -> keras.Layer:
            return keras.layers.Conv2D(
                filters,
                3,
                stride,
                "same",
                data_format="channels_last",
                activation="relu",
                kernel_initializer="he_normal",
                name=name,
            )

        self.fine = convolution("fine", width)
        self.blend = convolution("blend", width)
        self.halve = convolution("halve", 2 * width, 2)
        self.coarse = convolution("coarse", 2 * width)
        self.shrink = convolution("shrink", width, max(1, grid // 8))
        self.summary_layer = keras.layers.Dense(lstm_units, "relu", name="summary")
        self.cell = keras.layers.LSTMCell(lstm_units, name="lstm")
        self.spread = keras.layers.Dense(2 * width, name="spread")
        self.narrow = keras.layers.Dense(width, name="narrow")
        self.by_maps = keras.layers.Dense(2, kernel_initializer="zeros", name="by_maps")
        self.by_memory = keras.layers.Dense(
            2 * grid**2, kernel_initializer="zeros", name="by_memory"
        )
        self.value = keras.layers.Dense(1, kernel_initializer="zeros", name="value")

    def call(self, inputs: _Tensors) -> dict[str, tf.Tensor]:
        *maps, features = self._encode(inputs)
        memory, thought = self._remember(inputs["memory"], features)
        return self._decode(maps, thought) | {"memory": memory}

    def unroll(
        self, inputs: _Tensors, memory: tf.Tensor, forget: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns what `call` gave for `[T * B, ...]` inputs."""
        *maps, features = self._encode(inputs)
        return self._decode(maps, nests.recur(self._remember, memory, features, forget))

    def _encode(self, inputs: _Tensors) -> tuple[tf.Tensor, ...]:
        canvas = self._on_grid(inputs["canvas"])
        bearings = self._bearings(inputs["action"] // 2)
        planes = [canvas, bearings]
        prior = tf.zeros_like(canvas[..., 0])
        if self.conditional:
            target = self._on_grid(inputs["target"])
            missing = target * (1 - canvas)
            at_pen, near = tf.split(bearings[..., 2:4], 2, -1)
            under_pen = tf.reduce_sum(at_pen * target, axis=(1, 2, 3), keepdims=True)
            planes += [target, missing, under_pen / target.shape[-1] + tf.zeros_like(near)]
            prior = tf.reduce_mean(missing * (_TO_INK + _TO_NEAR_INK * near), axis=-1)
        fine = self.fine(tf.concat(planes, axis=-1))
        coarse = self.coarse(self.halve(fine))
        small = self.shrink(coarse)
        flat = tf.reshape(small, [-1, small.shape[1:].num_elements()])
        extras = tf.stack([tf.cast(inputs["action"] % 2, tf.float32), inputs["progress"]], axis=1)
        return fine, coarse, prior, tf.concat([self.summary_layer(flat), extras], axis=1)

    def _on_grid(self, picture: tf.Tensor) -> tf.Tensor:
        """Returns each cell's mean, or where it can be halved, the means of its quarters."""
        cell = picture.shape[1] // self.grid
        if cell % 2:
            return tf.nn.avg_pool2d(picture, cell, cell, "VALID")
        return tf.nn.space_to_depth(tf.nn.avg_pool2d(picture, cell // 2, cell // 2, "VALID"), 2)

    def _bearings(self, place: tf.Tensor) -> tf.Tensor:
        """Returns `[B, G, G, 5]`: each cell's direction from the pen, and three nearnesses."""
        cells = tf.range(self.grid**2)
        down, across = (
            tf.cast(f(cells, self.grid) - f(place, self.grid)[:, None], tf.float32)
            for f in (tf.math.floordiv, tf.math.floormod)
        )
        distance = tf.sqrt(down**2 + across**2)
        nearness = [tf.exp(-distance / reach) for reach in (0.25, self.grid / 8, self.grid / 2)]
        planes = [down / (distance + 1), across / (distance + 1), *nearness]
        return tf.reshape(tf.stack(planes, axis=-1), [-1, self.grid, self.grid, 5])

    def _remember(self, memory: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        thought, states = self.cell(features, tf.split(memory, 2, axis=1))
        return tf.concat(states, axis=1), thought

    def _decode(self, encoded: list[tf.Tensor], thought: tf.Tensor) -> dict[str, tf.Tensor]:
        fine, coarse, prior = encoded
        coarse = self.narrow(tf.nn.relu(coarse + self.spread(thought)[:, None, None]))
        doubled = tf.nn.depth_to_space(tf.concat([coarse] * 4, axis=-1), 2)
        maps = self.blend(fine + doubled[:, : self.grid, : self.grid])
        shape = [-1, self.grid**2, 2]
        place, pen = tf.unstack(
            tf.reshape(self.by_maps(maps), shape) + tf.reshape(self.by_memory(thought), shape),
            axis=-1,
        )
        up = tf.nn.log_softmax(
            place + self.ink_prior * tf.reshape(prior, shape[:2])
        ) - tf.nn.softplus(pen)
        logits = tf.reshape(tf.stack([up, up + pen], axis=-1), [-1, 2 * self.grid**2])
        return {"logits": logits, "value": self.value(thought)[:, 0]}

    def get_config(self) -> dict[str, Any]:
        own = ("grid", "width", "lstm_units", "conditional", "ink_prior")
        return super().get_config() | {name: getattr(self, name) for name in own}
