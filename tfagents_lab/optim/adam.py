"""Keras's Adam, with one kernel for each weight in place of a dozen."""

import functools
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import private


@keras.saving.register_keras_serializable(package="tfagents_lab")
class FusedAdam(keras.optimizers.Adam):
    """It takes the same steps as `keras.optimizers.Adam`, and keeps the same variables."""

    def apply(self, *arguments: Any, **keywords: Any) -> Any:
        self._coefficients = functools.cache(self._coefficients_in)  # Once for all the weights.
        return super().apply(*arguments, **keywords)

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable | tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        if self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum, velocity = private.adam_moments(self, variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.handle,
            v=velocity.handle,
            grad=tf.convert_to_tensor(gradient),
            use_locking=True,  # Other threads read the weights meanwhile.
            **self._coefficients(variable.dtype),
        )

    def _coefficients_in(self, dtype: tf.DType) -> dict[str, tf.Tensor]:
        step = tf.cast(self.iterations + 1, dtype)
        beta1 = tf.constant(self.beta_1, dtype)
        beta2 = tf.constant(self.beta_2, dtype)
        return {
            "beta1": beta1,
            "beta2": beta2,
            "beta1_power": beta1**step,
            "beta2_power": beta2**step,
            "lr": tf.cast(self.learning_rate, dtype),
            "epsilon": tf.constant(self.epsilon, dtype),
        }
