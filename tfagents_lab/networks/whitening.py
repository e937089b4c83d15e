"""A fixed projection that decorrelates features. Their conditioning decides how fast RL learns."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

_SMALLEST_VARIANCE = 1e-8  # Of the largest. Below it a component is rounding error.


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Whitening(keras.layers.Layer):
    """Maps `[..., F]` features to their first `components` principal components, of variance 1."""

    def __init__(self, components: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.components = components

    def build(self, input_shape: tuple[int, ...]) -> None:
        size = input_shape[-1]
        fixed = {"initializer": "zeros", "trainable": False}
        self.mean = self.add_weight(shape=(size,), name="mean", **fixed)
        self.projection = self.add_weight(shape=(size, self.components), name="projection", **fixed)

    def adapt(self, features: np.ndarray) -> None:
        """Fits the projection to `[N, F]` features."""
        if not self.built:
            self.build(features.shape)
        mean = features.mean(axis=0, dtype=np.float64)
        centred = features - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(features))
        variances = variances[::-1][: self.components]
        axes = axes[:, ::-1][:, : self.components]
        real = variances > max(_SMALLEST_VARIANCE * variances[0], 0)
        self.mean.assign(mean)
        self.projection.assign(axes * real / np.sqrt(np.where(real, variances, 1)))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return keras.ops.matmul(features - self.mean, self.projection)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"components": self.components}
