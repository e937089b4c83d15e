"""VTNet (Du et al., 2021): each cell of the feature grid attends to the detected objects."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks.distributions import FORBIDDEN
from tfagents_lab.networks.objects import ObjectEncoder


@keras.saving.register_keras_serializable(package="tfagents_lab")
class TransformerEncoder(ObjectEncoder):
    """An encoder over `tokens` classes, and a decoder whose queries are the grid's cells.

    The target is always a token, detected or not, so that the network knows what to look for.
    """

    def __init__(self, *, layers: int, heads: int, tokens: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.depth = layers
        self.heads = heads
        self.tokens = tokens

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        dense = keras.layers.Dense
        width = self.width
        heads = self.heads
        self.image = dense(width, "relu", name="image")
        self.objects = dense(width, name="objects")
        self.reading = [_Block(width, heads, name=f"encoder_{n}") for n in range(self.depth)]
        self.looking = [_Block(width, heads, name=f"decoder_{n}") for n in range(self.depth)]
        _, rows, columns, _ = input_shape["grid"]
        self._positions = position_code(rows, columns, width)

    def cells(self, grid: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor | None) -> tf.Tensor:
        assert rows is not None
        ranks, chosen = tf.math.top_k(rows[..., -2] + 2 * flags, self.tokens)
        picks = tf.one_hot(chosen, self.classes)  # Also each token's class.
        tokens = self.objects(tf.concat([picks @ rows, picks], axis=2))
        hidden = tf.where(ranks > 0, 0.0, FORBIDDEN)
        for block in self.reading:
            tokens = block(tokens, tokens, hidden)
        cells = self.image(grid) + self._positions
        for block in self.looking:
            cells = block(cells, tokens, hidden)
        return cells

    def get_config(self) -> dict[str, Any]:
        own = {"layers": self.depth, "heads": self.heads, "tokens": self.tokens}
        return super().get_config() | own


def position_code(rows: int, columns: int, width: int) -> np.ndarray:
    """Returns `[rows * columns, width]` sines and cosines of each cell's row and column."""
    rates = 10_000.0 ** -np.linspace(0, 1, math.ceil(width / 4), endpoint=False)
    angles = (np.indices((rows, columns)).reshape(2, -1).T + 1)[..., None] * rates
    code = np.concatenate([np.sin(angles), np.cos(angles)], axis=2).reshape(rows * columns, -1)
    return code[:, :width].astype(np.float32)


class _Block(keras.layers.Layer):
    """Attention from `[B, Q, width]` queries to `[B, K, width]` keys, then a feed-forward layer.

    Each is added to its input and normalised. `hidden` `[B, K]` is added to the keys' scores.
    """

    def __init__(self, width: int, heads: int, name: str) -> None:
        super().__init__(name=name)
        dense = keras.layers.Dense
        self.heads = heads
        self.query, self.key, self.value, self.out, self.narrow = (
            dense(width, name=part) for part in ("query", "key", "value", "out", "narrow")
        )
        self.widen = dense(2 * width, "relu", name="widen")
        self.norms = [keras.layers.LayerNormalization(name=f"norm_{n}") for n in range(2)]

    def build(self, queries_shape: tuple[int, ...]) -> None:
        """Its layers are built as they are first called."""

    def call(self, queries: tf.Tensor, keys: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        _, count, width = queries.shape
        query, key, value = map(
            self._by_head, (self.query(queries), self.key(keys), self.value(keys))
        )
        scores = tf.matmul(query, key, transpose_b=True) / math.sqrt(width / self.heads)
        attended = tf.nn.softmax(scores + hidden[:, None, None]) @ value
        attended = tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, count, width])
        queries = self.norms[0](queries + self.out(attended))
        return self.norms[1](queries + self.narrow(self.widen(queries)))

    def _by_head(self, values: tf.Tensor) -> tf.Tensor:
        _, count, width = values.shape
        split = tf.reshape(values, [-1, count, self.heads, width // self.heads])
        return tf.transpose(split, [0, 2, 1, 3])
