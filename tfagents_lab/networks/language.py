"""Layers for observations that hold words, or a grid of codes such as MiniGrid's view."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks.convolution import stages_of

_WORD = 16  # Numbers that embed a word.
_MEANING = 64  # Units of the GRU.
_LONGEST_UNROLLED = 64  # Words. Longer texts are read in a loop, which LiteRT cannot run.
CELL = 48  # Numbers that embed a cell.
_GRID_PLAN = ((16, 1, 1), (32, 3, 1), (128,))


class TextEncoder(keras.layers.Layer):
    """Reads `[B, L]` tokens, which end in zeros, and returns a GRU's state after the last word."""

    def __init__(self, tokens: int, length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        normal = keras.initializers.RandomNormal(stddev=1)
        self.words = keras.layers.Embedding(tokens, _WORD, normal, name="words")
        unroll = 1 < length <= _LONGEST_UNROLLED
        self.gru = keras.layers.GRU(_MEANING, return_sequences=True, unroll=unroll, name="gru")
        self.units = _MEANING

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.words.build(input_shape)
        self.gru.build((*input_shape, _WORD))

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return after_last_word(self.gru(self.words(tokens)), tokens)


def after_last_word(states: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Picks `[B, F]` from `[B, L, F]` states. A text without words gives zeros."""
    last = tf.math.count_nonzero(tokens, axis=1, dtype=tf.int32) - 1
    return tf.reduce_sum(tf.one_hot(last, tokens.shape[1])[:, :, None] * states, axis=1)


class GridEncoder(keras.layers.Layer):
    """Sums an embedding of each of a cell's codes, gates the channels, and convolves them.

    Input: `[B, H, W, K]` codes, or a stack `[B, S, H, W, K]`, of which code k takes `sizes[k]`
    values from `starts[k]`; perhaps a `gate` `[B, CELL]`. `layers` are as in `ImageEncoder`.
    """

    channels = CELL

    def __init__(
        self,
        sizes: Sequence[int],
        starts: Sequence[int],
        layers: Sequence[Sequence[int]] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._sizes = tuple(sizes)
        self._starts = tuple(starts)
        self._plan = tuple(map(tuple, layers))

    def build(self, input_shape: tuple[int, ...]) -> None:
        *stack, rows, columns, _ = input_shape[1:]
        codes = sum(self._sizes) * int(np.prod(stack))
        self.cells = self.add_weight(
            shape=(codes, CELL), initializer=keras.initializers.RandomNormal(stddev=1), name="cells"
        )
        fits = min(rows, columns) >= 3
        padding = "valid" if self._plan or fits else "same"
        self.stages = stages_of((None, rows, columns, CELL), self._plan or _GRID_PLAN, padding)

    def call(self, grid: tf.Tensor, gate: tf.Tensor | None = None) -> tf.Tensor:
        if len(grid.shape) == 5:
            grid = tf.transpose(grid, [0, 2, 3, 1, 4])
        codes = tf.reshape(tf.cast(grid, tf.int32), [-1, len(self._sizes)]) - self._starts
        hot = tf.concat(list(map(tf.one_hot, tf.unstack(codes, axis=1), self._sizes)), axis=1)
        cells = tf.reshape(hot, [-1, self.cells.shape[0]]) @ tf.cast(self.cells, tf.float32)
        features = tf.reshape(cells, [-1, *grid.shape[1:3], CELL])
        if gate is not None:
            features *= tf.cast(gate, tf.float32)[:, None, None]
        for stage in self.stages:
            features = stage(features)
        return features
