"""Batch normalisation as one kernel, which on a CPU halves the time of a small network's update."""

from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import private


@keras.saving.register_keras_serializable(package="tfagents_lab")
class BatchNorm(keras.layers.BatchNormalization):
    """Normalises over the last axis, with statistics that are usable from the first update on.

    The first batch replaces the initial statistics. In a plain moving average, what is left of the
    initial variance of 1 swamps true variances of 0.001 for a hundred updates, and a deep network
    then predicts one class in inference, however well it does in training.
    """

    def __init__(self, momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(momentum=momentum, **kwargs)

    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        learning = bool(training and self.trainable)
        maps = inputs
        if len(inputs.shape) != 4:  # The kernel takes no other rank.
            maps = tf.reshape(inputs, [tf.shape(inputs)[0], -1, 1, inputs.shape[-1]])
        weights = self.gamma, self.beta, self.moving_mean, self.moving_variance
        scale, offset, mean, variance = map(tf.convert_to_tensor, weights)
        outputs, batch_mean, batch_variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=maps,
            scale=scale,
            offset=offset,
            mean=mean,
            variance=variance,
            epsilon=self.epsilon,
            is_training=learning,
        )
        if learning:
            kept = tf.where(tf.reduce_all(tf.equal(variance, 1.0)), 0.0, self.momentum)
            self.moving_mean.assign(kept * mean + (1 - kept) * batch_mean)
            self.moving_variance.assign(kept * variance + (1 - kept) * batch_variance)
        return outputs if maps is inputs else tf.reshape(outputs, tf.shape(inputs))


def start_statistics(network: keras.Model, inputs: tf.Tensor) -> None:
    """Gives the untrained batch norm of a user's network the statistics of one batch.

    That is how `BatchNorm` starts. Frozen and pretrained layers keep their statistics.
    """
    layers = [
        each
        for each in private.sublayers(network)
        if isinstance(each, keras.layers.BatchNormalization)
    ]
    momenta = {layer: layer.momentum for layer in layers}
    for layer in layers:
        untrained = layer.built and (layer.moving_variance.numpy() == 1).all()
        layer.momentum = 0.0 if untrained else 1.0
    if layers:
        network(inputs, training=True)
    for layer, momentum in momenta.items():
        layer.momentum = momentum
