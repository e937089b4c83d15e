"""A3C-LSTM with gated attention (Chaplot et al., 2018), and a decoder for its image features."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.networks.heads import FEATURES, RECONSTRUCTION_ERROR
from tfagents_lab.networks.language import after_last_word
from tfagents_lab.plumbing import nests

Inputs = Mapping[str, tf.Tensor]

_EMBEDDING = 32  # Of a word, and of the time.
_CONTRAST = 4  # Brings scores and their softmax to like scales.
MEAN, DEVIATION = 0.2, 0.125  # Of the room's pixels, from 0 to 1.


@keras.saving.register_keras_serializable(package="tfagents_lab")
class GatedAttention(keras.Model):
    """Inputs: `image` `[B, H, W, 3]` bytes; `instruction` `[B, L]` words from 1, then zeros;
    `time` `[B]`; with an LSTM, `memory` `[B, memory_size]`.

    Outputs: `logits` `[B, actions]`; `value` `[B]` if it has a critic; with an LSTM, the next
    `memory`; with a decoder, `reconstruction_error` `[B]`. `convolutions` lists the filters, kernel
    and stride of each. If not `gated`, the instruction is joined to the flattened image features.
    With `bearings`, that many scores of each column stand in for those features, and the heads see
    the LSTM's input beside its output. If `centred`, each row of the image's features loses its
    mean. `gate_gain` multiplies the gate's logits.
    """

    def __init__(
        self,
        *,
        words: int,
        times: int,
        actions: int,
        convolutions: Sequence[Sequence[int]],
        gru: int,
        width: int,
        lstm: int,
        gated: bool = True,
        bearings: int = 0,
        centred: bool = False,
        gate_gain: float = 1.0,
        critic: bool = True,
        decoder: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._arguments: tuple[tuple[str, Any], ...] = (
            *(("words", words), ("times", times), ("actions", actions), ("gru", gru)),
            *(("convolutions", convolutions), ("width", width), ("lstm", lstm), ("gated", gated)),
            *(("bearings", bearings), ("critic", critic), ("decoder", decoder)),
            *(("centred", centred), ("gate_gain", gate_gain)),
        )
        self._centred = centred
        self._gate_gain = gate_gain
        layers = keras.layers
        normal = keras.initializers.RandomNormal
        self.vision = _Vision(convolutions, decoder, rows=bool(bearings), name="vision")
        self.words = layers.Embedding(words + 1, _EMBEDDING, normal(stddev=1), name="words")
        self.gru = layers.GRU(gru, return_sequences=True, unroll=True, name="gru")
        self.gate = layers.Dense(convolutions[-1][0], name="gate") if gated else None
        self.match: Any = layers.Dense(bearings, name="match") if bearings else None
        self.fuse = layers.Dense(width, "relu", name="fuse")
        self.cell: Any = layers.LSTMCell(lstm, name="lstm") if lstm else None
        self.times = layers.Embedding(times, _EMBEDDING, normal(stddev=0.1), name="times")
        self.heads = [
            layers.Dense(units, kernel_initializer=keras.initializers.Orthogonal(gain), name=name)
            for name, units, gain in [("actor", actions, 0.01), ("critic", 1, 1.0)][: 1 + critic]
        ]
        self.memory_size = 2 * lstm

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        kinds = {"image": tf.uint8, "memory": tf.float32}
        self.call(
            {n: tf.zeros([1, *s[1:]], kinds.get(n, tf.int32)) for n, s in input_shape.items()}
        )

    def call(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        features, outputs = self._perceive(inputs)
        if self.cell:
            outputs["memory"], recalled = self._recall(inputs["memory"], features)
            features = tf.concat([recalled, features], axis=1) if self.match else recalled
        return outputs | self._decide(features, inputs["time"])

    def unroll(self, inputs: Inputs, memory: tf.Tensor, forget: tf.Tensor) -> dict[str, tf.Tensor]:
        """Runs the network over `[T * B, ...]` inputs, which have time first."""
        features, outputs = self._perceive(inputs)
        recalled = nests.recur(self._recall, memory, features, forget)
        features = tf.concat([recalled, features], axis=1) if self.match else recalled
        return outputs | self._decide(features, inputs["time"])

    def reconstruct(self, image: tf.Tensor) -> tf.Tensor:
        """Returns the decoder's `[B, H, W, 3]` pictures, which are meant to lie from 0 to 1."""
        return self.vision.decode(self.vision(image))

    def _perceive(self, inputs: Inputs) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        image, words = inputs["image"], inputs["instruction"]
        maps = self.vision(image)
        outputs = {}
        if self.vision.ups:
            errors = tf.square(self.vision.decode(maps) - tf.cast(image, tf.float32) / 255)
            outputs[RECONSTRUCTION_ERROR] = tf.reduce_mean(errors, axis=[1, 2, 3])
        meaning = after_last_word(self.gru(self.words(words)), words)
        if self._centred:  # Wall and floor are alike along a row, so only the objects remain.
            maps -= tf.reduce_mean(maps, axis=2, keepdims=True)
        if self.gate:
            maps *= tf.sigmoid(self._gate_gain * self.gate(meaning))[:, None, None]
        if self.match:
            maps = self._bearings(maps)
        flat = tf.reshape(maps, [-1, maps.shape[1:].num_elements()])
        return self.fuse(flat if self.gate else tf.concat([flat, meaning], axis=1)), outputs

    def _bearings(self, maps: tf.Tensor) -> tf.Tensor:
        """Returns each column's best match, and how it fares against the others, `[B, 2 * bearings,
        W]`.

        What matches an instruction is thus learnt once for all places.
        """
        _, rows, columns, channels = maps.shape
        scores = self.match(tf.reshape(maps, [-1, channels]))
        scores = tf.reshape(scores, [-1, rows, columns, scores.shape[1]])
        best = tf.transpose(tf.reduce_max(scores, axis=1), [0, 2, 1])
        return tf.concat([best / _CONTRAST, tf.nn.softmax(best) * _CONTRAST], axis=1)

    def _recall(self, memory: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        output, state = self.cell(features, tf.split(memory, 2, axis=1))
        return tf.concat(state, axis=1), output

    def _decide(self, features: tf.Tensor, time: tf.Tensor) -> dict[str, tf.Tensor]:
        features = tf.concat([features, self.times(time)], axis=1)
        logits, *value = (head(features) for head in self.heads)
        return {"logits": logits, FEATURES: features} | ({"value": value[0][:, 0]} if value else {})

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dict(self._arguments)


class _Vision(keras.layers.Layer):
    """Unpadded convolutions of `[B, H, W, 3]` bytes, and with `decoder`, their mirror image.

    With `rows`, a fourth channel has each pixel's height, which tells tall things from short.
    """

    def __init__(self, plan: Sequence[Sequence[int]], decoder: bool, rows: bool, name: str) -> None:
        super().__init__(name=name)
        self._plan = tuple(map(tuple, plan))
        self._decoder = decoder
        self._rows = rows
        self.downs: list[keras.Layer] = []
        self.ups: list[keras.Layer] = []

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (*input_shape[:3], 3 + self._rows)
        for index, (filters, kernel, stride) in enumerate(self._plan):
            if kernel > min(shape[1:3]):
                raise InputError(
                    f"Convolution {index + 1} has a kernel of {kernel} and is given {shape[1]} x "
                    f"{shape[2]}. Raise --image_size, or lower --kernels or --strides."
                )
            common = {"kernel_size": kernel, "strides": stride, "data_format": "channels_last"}
            down = keras.layers.Conv2D(filters, activation="relu", name=f"conv_{index}", **common)
            down.build(shape)
            self.downs.append(down)
            given = shape
            shape = down.compute_output_shape(shape)
            if self._decoder:
                up = keras.layers.Conv2DTranspose(
                    given[3] if index else 3,
                    output_padding=[(side - kernel) % stride for side in given[1:3]],
                    activation="relu" if index else None,
                    name=f"decoder_{index}",
                    **common,
                )
                up.build(shape)
                self.ups.append(up)

    def call(self, image: tf.Tensor) -> tf.Tensor:
        maps = (tf.cast(image, tf.float32) - 255 * MEAN) * (1 / (255 * DEVIATION))
        if self._rows:
            heights = tf.linspace(-2.0, 2.0, image.shape[1])[:, None, None]
            maps = tf.concat([maps, tf.zeros_like(maps[..., :1]) + heights], axis=3)
        for down in self.downs:
            maps = down(maps)
        return maps

    def decode(self, maps: tf.Tensor) -> tf.Tensor:
        for up in self.ups[::-1]:
            maps = up(maps)
        return MEAN + DEVIATION * maps
