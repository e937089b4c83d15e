"""The one place where gradients are clipped and applied."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.optim.adam import FusedAdam
from tfagents_lab.optim.rmsprop import RMSProp


def global_norm(gradients: Sequence[tf.Tensor | None]) -> tf.Tensor:
    return tf.linalg.global_norm([each for each in gradients if each is not None])


class Updater:
    """An optimizer whose slots exist from the start, so that a restore can fill them."""

    def __init__(
        self,
        weights: Sequence[keras.Variable],
        settings: OptimizerSettings,
        name: str = "optimizer",
    ) -> None:
        self.weights = list(weights)
        self._settings = settings
        self._optimizer = _make_optimizer(settings, name)
        if vectors := [weight for weight in weights if len(weight.shape) < 2]:
            self._optimizer.exclude_from_weight_decay(var_list=vectors)  # Biases and gains.
        self._optimizer.build(self.weights)

    @property
    def variables(self) -> list[keras.Variable]:
        """The slots and counters."""
        return self._optimizer.variables

    def learning_rate(self, step: int, budget: int) -> float:
        return self._settings.learning_rate * self._settings.learning_rate_schedule(step, budget)

    def apply(self, gradients: Sequence[tf.Tensor | None], learning_rate: tf.Tensor) -> tf.Tensor:
        """Updates the weights that have a gradient, and returns the global norm before clipping.

        If that norm is not finite, nothing changes.
        """
        norm = global_norm(gradients)

        def update() -> tf.Tensor:
            self.apply_finite(gradients, norm, learning_rate)
            return norm

        return tf.cond(tf.math.is_finite(norm), update, lambda: norm)

    def apply_finite(
        self, gradients: Sequence[tf.Tensor | None], norm: tf.Tensor, learning_rate: tf.Tensor
    ) -> None:
        """As `apply`, for a caller that has the norm already, and has seen that it is finite."""
        pairs = [pair for pair in zip(gradients, self.weights, strict=True) if pair[0] is not None]
        present = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]
        self._optimizer.learning_rate.assign(learning_rate)
        self._optimizer.apply(self._clip(present, norm), [weight for _, weight in pairs])

    def _clip(self, gradients: list[tf.Tensor], norm: tf.Tensor) -> list[tf.Tensor]:
        limit = self._settings.clip_norm
        if not limit:
            return gradients
        if self._settings.clip_by == "tensor":
            return [tf.clip_by_norm(gradient, limit) for gradient in gradients]
        return tf.clip_by_global_norm(gradients, limit, use_norm=norm)[0]


def _make_optimizer(settings: OptimizerSettings, name: str) -> keras.optimizers.Optimizer:
    common: dict[str, Any] = {
        "learning_rate": settings.learning_rate,
        "weight_decay": settings.weight_decay or None,
        "name": name,
    }
    if settings.optimizer == "rmsprop":
        return RMSProp(
            decay=settings.rmsprop_decay,
            momentum=settings.momentum,
            epsilon=settings.epsilon,
            **common,
        )
    if settings.optimizer == "sgd":
        return keras.optimizers.SGD(momentum=settings.momentum, **common)
    return FusedAdam(
        beta_1=settings.beta1,
        beta_2=settings.beta2,
        epsilon=settings.epsilon,
        amsgrad=settings.optimizer == "amsgrad",
        **common,
    )
