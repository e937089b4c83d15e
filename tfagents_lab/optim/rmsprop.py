"""RMSProp as the A3C and navigation papers ran it."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import private


@keras.saving.register_keras_serializable(package="tfagents_lab")
class RMSProp(keras.optimizers.Optimizer):
    """For each weight w with gradient g:

        m <- decay m + (1 - decay) g^2
        v <- momentum v + learning_rate g / sqrt(m + epsilon)
        w <- w - v

    Unlike Keras's RMSprop, m starts at `start`. From 1, the first updates are small ones. With
    `debias`, m starts at 0, and update t divides it by 1 - decay^t, as Adam does. The `pytorch`
    form adds epsilon outside the root, and applies the rate after the momentum. The `averaged` form
    multiplies the rate by 1 - momentum, so v is a moving average and a rate means what Adam's does.
    """

    def __init__(
        self,
        learning_rate: float = 7e-4,
        decay: float = 0.99,
        momentum: float = 0.0,
        epsilon: float = 1e-8,
        start: float = 1.0,
        form: str = "tensorflow",
        debias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.decay = decay
        self.momentum = momentum
        self.epsilon = epsilon
        self.start = start
        self.form = form
        self.debias = debias

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        start = keras.initializers.Constant(0.0 if self.debias else self.start)
        self._mean_squares = [
            self.add_variable_from_reference(each, "mean_square", start) for each in variables
        ]
        self._velocities = [
            self.add_variable_from_reference(each, "velocity") for each in variables
        ]

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable | tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = private.variable_index(self, variable)
        decay = tf.constant(self.decay, variable.dtype)
        if self.debias:  # With this decay, m itself is the corrected mean.
            steps = tf.cast(self.iterations, variable.dtype)
            decay *= (1 - decay**steps) / (1 - decay ** (steps + 1))
        if self.form == "pytorch":
            gradient = tf.convert_to_tensor(gradient)
            square = decay * self._mean_squares[index] + (1 - decay) * tf.square(gradient)
            scaled = gradient / (tf.sqrt(square) + self.epsilon)
            velocity = self.momentum * self._velocities[index] + scaled
            self.assign(self._mean_squares[index], square)
            self.assign(self._velocities[index], velocity)
            self.assign_sub(variable, tf.cast(learning_rate, variable.dtype) * velocity)
            return
        if self.form == "averaged":
            learning_rate = learning_rate * (1 - self.momentum)
        # The three lines above as one kernel: updates are serial, so their cost bounds threading.
        tf.raw_ops.ResourceApplyRMSProp(
            var=variable.handle,
            ms=self._mean_squares[index].handle,
            mom=self._velocities[index].handle,
            lr=tf.cast(learning_rate, variable.dtype),
            rho=decay,
            momentum=tf.constant(self.momentum, variable.dtype),
            epsilon=tf.constant(self.epsilon, variable.dtype),
            grad=tf.convert_to_tensor(gradient),
            use_locking=True,  # Other threads read the weights meanwhile.
        )

    def get_config(self) -> dict[str, Any]:
        names = ("decay", "momentum", "epsilon", "start", "form", "debias")
        return super().get_config() | {name: getattr(self, name) for name in names}
