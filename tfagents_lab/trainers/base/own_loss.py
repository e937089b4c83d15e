"""Runs a loss that a user may have overridden, with any layers of its own in training mode."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.networks.training_mode import TrainingPass, keep_statistics
from tfagents_lab.plumbing.peers import Peers

_Figures = dict[str, tf.Tensor]


def evaluate(
    loss: Callable[[], Any], layers: Sequence[keras.Layer], run: TrainingPass, peers: Peers
) -> _Figures:
    """Returns the loss's figures, with the layers' own losses added. It moves their statistics.

    So only `learn` may call it. `run` is a pass that nothing else has used.
    """
    if not layers:
        return _checked(loss())
    figures = dict(run.call(_Context(lambda: _checked(loss()), layers), tf.zeros([])))
    moved = [
        weight for layer in layers for weight in layer.weights if weight.path in run.statistics
    ]
    keep_statistics(moved, run.statistics, peers)
    if (own := run.loss) is not None:
        figures["Loss"] += own
    return figures


def refuse_stray_weights(tape: tf.GradientTape, known: Sequence[keras.Variable]) -> None:
    """Raises if the loss has read a trainable weight that no optimizer would ever change."""
    references = {weight.value.ref() for weight in known}
    for variable in tape.watched_variables():
        if variable.ref() not in references:
            raise InputError(
                f"The loss uses {variable.name.removesuffix(':0')}, which would never learn. "
                "Return its layer from make_extra_layers, or set its trainable to False."
            )


class _Context(keras.Layer):
    """Keras hands a layer's `training` on to all layers that are called inside it."""

    def __init__(self, function: Callable[[], _Figures], layers: Sequence[keras.Layer]) -> None:
        super().__init__(name="loss")
        self._function = function
        self._extra = list(layers)
        self.built = True

    def call(self, _: tf.Tensor, training: bool = False) -> _Figures:
        return self._function()


def _checked(figures: Any) -> _Figures:
    if not isinstance(figures, Mapping) or "Loss" not in figures:
        raise InputError('loss must return a dictionary of scalars, among which is "Loss".')
    tensors = {name: tf.cast(value, tf.float32) for name, value in figures.items()}
    for name, tensor in tensors.items():
        if tensor.shape.rank:
            raise InputError(
                f"loss must return scalars, but {name!r} has the shape {tensor.shape}. For a mean "
                "over the steps, take keras.ops.sum(batch.shares * values)."
            )
    return tensors
