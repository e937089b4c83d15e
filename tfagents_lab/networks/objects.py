"""Encoders for object-goal navigation that give each class of object a channel of the grid.

Inputs: `grid` `[B, H, W, C]`; `target` `[B]`, a class; `previous_action` `[B]`; and if the scenes
have them, `detections` `[B, classes, A + 5]`: appearance, a box from 0 to 1, and a score.
"""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

Inputs = Mapping[str, tf.Tensor]

_SUMMARY_WIDTHS = 4
_SURE = 0.6  # The score below which DOA's attention ignores a detection.


class ObjectEncoder(keras.layers.Layer):
    """Sums up what `cells` makes of the grid, and adds the previous action. Output: `[B, F]`."""

    def __init__(self, classes: int, actions: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes
        self.actions = actions
        self.width = width
        self.summary = keras.layers.Dense(_SUMMARY_WIDTHS * width, "relu", name="summary")

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        """Its layers are built as they are first called."""

    def cells(self, grid: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor | None) -> tf.Tensor:
        """Returns `[B, cells, width]` features of a `[B, cells, C]` grid and a `[B, classes]`
        target.

        `rows` `[B, classes, A + 6]` are the detections, which end in their score and that flag.
        """
        raise NotImplementedError

    def call(self, inputs: Inputs) -> tf.Tensor:
        _, height, width, channels = inputs["grid"].shape
        grid = tf.reshape(inputs["grid"], [-1, height * width, channels])
        flags = tf.one_hot(inputs["target"], self.classes)
        rows = _described(inputs["detections"], flags) if "detections" in inputs else None
        cells = self.cells(grid, flags, rows)
        summary = self.summary(tf.reshape(cells, [-1, math.prod(cells.shape[1:])]))
        return tf.concat([summary, tf.one_hot(inputs["previous_action"], self.actions)], axis=1)

    def get_config(self) -> dict[str, Any]:
        own = {"classes": self.classes, "actions": self.actions, "width": self.width}
        return super().get_config() | own


@keras.saving.register_keras_serializable(package="tfagents_lab")
class BaselineEncoder(ObjectEncoder):
    """SAVN's baseline (Wortsman et al., 2019), with ORG's channels where there are detections."""

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        dense = keras.layers.Dense
        width = self.width
        self.image, self.fuse = (dense(width, "relu", name=name) for name in ("image", "fuse"))
        self.target = dense(width, "relu", name="target")
        if "detections" in input_shape:
            self.objects = dense(math.prod(input_shape["grid"][1:3]), "relu", name="objects")

    def channels(self, image: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Returns a map of the cells for each class, `[B, classes, cells]`."""
        return self.objects(rows)

    def cells(self, grid: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor | None) -> tf.Tensor:
        image = self.image(grid)
        parts = [image, tf.tile(self.target(flags)[:, None], [1, grid.shape[1], 1])]
        if rows is not None:
            parts.append(tf.transpose(self.channels(image, flags, rows), [0, 2, 1]))
        return self.fuse(tf.concat(parts, axis=2))


@keras.saving.register_keras_serializable(package="tfagents_lab")
class RelationGraphEncoder(BaselineEncoder):
    """DOA (Dang et al., 2022): the target says how much each class's channel counts.

    That attention mixes a learnt graph of relations between classes with one that fits the view.
    """

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        super().build(input_shape)
        self.hidden = keras.layers.Dense(self.width, "relu", name="objects_hidden")
        self.query, self.key = (keras.layers.Dense(self.width, name=n) for n in ("query", "key"))
        shape = self.classes, self.classes
        self.relations = self.add_weight(shape=shape, initializer="zeros", name="relations")
        self.mixture = self.add_weight(shape=(2,), initializer="zeros", name="mixture")

    def attention(self, image: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Returns a weight for each class, `[B, classes]`, which sum to 1."""
        learnt = flags @ tf.nn.softmax(self.relations)
        query = self.query(tf.concat([tf.reduce_mean(image, axis=1), flags], axis=1))
        keys = self.key(tf.where(rows[..., -2:-1] < _SURE, 0.0, rows))
        fitted = tf.nn.softmax(tf.linalg.matvec(keys, query) / math.sqrt(self.width))
        shares = tf.nn.softmax(self.mixture)
        return shares[0] * learnt + shares[1] * fitted

    def channels(self, image: tf.Tensor, flags: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        weights = self.classes * self.attention(image, flags, rows)  # So that they average 1.
        return weights[..., None] * self.objects(self.hidden(rows))


def _described(detections: tf.Tensor, flags: tf.Tensor) -> tf.Tensor:
    """Boxes become a centre from -1 to 1 and a size, in which distance and bearing stand apart."""
    appearance, first, second, score = tf.split(detections, [-1, 2, 2, 1], axis=2)
    centre = (first + second - 1) * tf.sign(score)
    return tf.concat([appearance, centre, 4 * (second - first), score, flags[..., None]], axis=2)
