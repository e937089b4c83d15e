"""SmashNet: the siamese network of Zhu et al. (2017), with a head for each scene."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.networks.heads import FEATURES


@keras.saving.register_keras_serializable(package="tfagents_lab")
class SiameseNetwork(keras.Model):
    """Embeds views and target with the same weights, fuses them, and applies the scene's head.

    Inputs: `views` `[B, H, F]`, oldest first; `target` `[B, F]`; `scene` `[B]`, an index into
    `scenes`. Outputs: `logits` `[B, actions]`; with a `critic`, `value` `[B]`.
    """

    def __init__(
        self, scenes: Sequence[str], actions: int, width: int, critic: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.scenes = tuple(scenes)
        self.actions = actions
        self.width = width
        self.critic = critic
        self._runs_every_head = False

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        _, history, features = input_shape["views"]
        width = self.width
        names = [_layer_name(scene) for scene in self.scenes]
        self.embed = _dense("embed", history * features, width, "relu")
        self.fuse = _dense("fuse", 2 * width, width, "relu")
        self.hidden = [_dense(f"hidden_{name}", width, width, "relu") for name in names]
        self.policy = [_dense(f"policy_{name}", width, self.actions) for name in names]
        self.value = [_dense(f"value_{name}", width, 1) for name in names if self.critic]

    def call(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        _, history, features = inputs["views"].shape
        views = self.embed(tf.reshape(inputs["views"], [-1, history * features]))
        target = self.embed(tf.tile(inputs["target"], [1, history]))
        fused = self.fuse(tf.concat([views, target], axis=1))

        scene = tf.cast(inputs["scene"], tf.int32)
        count = len(self.scenes)
        if count == 1:
            outputs = self._head(0, fused)
        elif self._runs_every_head:
            heads = tf.stack([self._head(index, fused) for index in range(count)], axis=1)
            outputs = tf.reduce_sum(heads * tf.one_hot(scene, count)[..., None], axis=1)
        else:
            rows = tf.dynamic_partition(tf.range(tf.size(scene)), scene, count)
            parts = tf.dynamic_partition(fused, scene, count)
            outputs = tf.dynamic_stitch(rows, [self._head(*each) for each in enumerate(parts)])
            outputs = tf.ensure_shape(outputs, [fused.shape[0], self.actions + self.critic])
        if self.critic:
            return {"logits": outputs[:, :-1], "value": outputs[:, -1], FEATURES: fused}
        return {"logits": outputs, FEATURES: fused}

    def prepare_export(self) -> None:
        """Runs every scene's head from now on. That is slower, but LiteRT has all its ops."""
        self._runs_every_head = True

    def _head(self, scene: int, fused: tf.Tensor) -> tf.Tensor:
        hidden = self.hidden[scene](fused)
        logits = self.policy[scene](hidden)
        return tf.concat([logits, self.value[scene](hidden)], axis=1) if self.critic else logits

    def get_config(self) -> dict[str, Any]:
        own = {"scenes": list(self.scenes), "actions": self.actions, "width": self.width}
        return super().get_config() | own | {"critic": self.critic}


def _dense(name: str, inputs: int, units: int, activation: str | None = None) -> keras.Layer:
    """Returns a built layer whose weights and biases start uniform in +-1/sqrt(inputs), as
    published.
    """
    limit = inputs**-0.5
    layer = keras.layers.Dense(
        units,
        activation,
        kernel_initializer=keras.initializers.RandomUniform(-limit, limit),
        bias_initializer=keras.initializers.RandomUniform(-limit, limit),
        name=name,
    )
    layer.build((None, inputs))
    return layer


def _layer_name(scene: str) -> str:
    """Makes a layer's name from a scene's, as TensorFlow allows few characters in names."""
    return re.sub(r"[^A-Za-z0-9_]", lambda other: f"-{ord(other[0]):x}-", scene)
