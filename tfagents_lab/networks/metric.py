"""A navigation network that learns a map: distance between views is steps between them."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

_SHARPNESS = 3.0  # Logits gained by an action that leads one step closer.


@keras.saving.register_keras_serializable(package="tfagents_lab")
class MetricNetwork(keras.Model):
    """Places each view at a point, and prefers the action whose move ends nearest the target.

    Views and targets are placed by the same layers. `move_error` ties each view to its neighbours,
    so one that was only ever walked through has its place on the map when it first comes up as a
    target. The siamese network's free fusion layer does not bring that about.

    Inputs: `views` `[B, H, F]`, of which the newest is used; `target` `[B, F]`.
    Outputs: `logits` `[B, actions]`; `distance` `[B]`, the estimated steps to the target.
    """

    def __init__(self, actions: int, width: int, embedding: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.actions = actions
        self.width = width
        self.embedding = embedding
        self.embed = keras.layers.Dense(width, "relu", name="embed")
        self.hidden = keras.layers.Dense(width, "relu", name="hidden")
        self.place = keras.layers.Dense(embedding, use_bias=False, name="place")
        self.moves = keras.layers.Dense(actions * embedding, name="moves")

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        self.embed.build(input_shape["target"])
        for layer in (self.hidden, self.place, self.moves):
            layer.build((None, self.width))

    def call(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        way, moves = self._way_and_moves(inputs["views"][:, -1], inputs["target"])
        return {"logits": -_SHARPNESS * _length(way[:, None] - moves), "distance": _length(way)}

    def move_error(
        self, before: Mapping[str, tf.Tensor], action: tf.Tensor, after: Mapping[str, tf.Tensor]
    ) -> tf.Tensor:
        """Returns the `[B]` squared gaps between each action's predicted move and the one seen."""
        way, moves = self._way_and_moves(before["views"][:, -1], after["views"][:, -1])
        return tf.reduce_sum(tf.square(way - tf.gather(moves, action, batch_dims=1)), axis=-1)

    def _way_and_moves(self, here: tf.Tensor, there: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        here, there = self.hidden(self.embed(here)), self.hidden(self.embed(there))
        moves = tf.reshape(self.moves(here), [-1, self.actions, self.embedding])
        return self.place(there - here), moves

    def get_config(self) -> dict[str, Any]:
        own = {"actions": self.actions, "width": self.width, "embedding": self.embedding}
        return super().get_config() | own


def _length(vectors: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum(tf.square(vectors), axis=-1) + 1e-6)  # Differentiable at 0.
