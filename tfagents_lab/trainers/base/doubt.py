"""How unsure a learner is of its action, so that an expert is asked only where that matters."""

import keras
import tensorflow as tf

from tfagents_lab.acting.policy import Outputs, Policy, Term
from tfagents_lab.errors import InputError
from tfagents_lab.networks.distributions import Distribution
from tfagents_lab.networks.heads import FEATURES

_UNITS = 64


def chance_of_error(distribution: Distribution, outputs: Outputs) -> tf.Tensor:
    """Returns the `[B]` probabilities that the policy gives to all but its likeliest action."""
    likeliest = distribution.sample(outputs, tf.zeros([]))
    return 1 - tf.exp(distribution.log_probability(outputs, likeliest))


class ErrorEstimator(keras.layers.Layer):
    """Predicts how far a policy's Box action is from the expert's (Zhang and Cho, 2017).

    It reads the policy's features, and no gradient of its own flows into them.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__(name="error_estimator")
        if (features := policy.network(policy.example_inputs).get(FEATURES)) is None:
            raise InputError(f"With Box actions, --ask_above needs a policy's {FEATURES!r} output.")
        self.hidden = keras.layers.Dense(_UNITS, "relu", name="hidden")
        self.head = keras.layers.Dense(1, kernel_initializer="zeros", name="head")
        self(features)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        """Returns the logarithm of the root mean square error, which starts at 0."""
        return tf.cast(self.head(self.hidden(tf.stop_gradient(features))), tf.float32)[..., 0]

    def error(self, outputs: Outputs) -> tf.Tensor:
        return tf.exp(self(outputs[FEATURES]))

    def term(self, outputs: Outputs, label: tf.Tensor) -> Term:
        """Returns a loss that is least where `error` is the expected root mean square error."""
        squares = tf.reduce_mean(tf.square(tf.stop_gradient(outputs["mean"]) - label), axis=-1)
        return Term(1, tf.square(self.error(outputs) - tf.sqrt(squares)))
