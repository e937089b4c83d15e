"""The uses of private names of Keras and TensorFlow, each behind one function with a test.

`setup.py` bounds both packages from above for their sake.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf


def sublayers(layer: keras.Layer) -> list[keras.Layer]:
    """Returns the layer and all that are nested in it."""
    return layer._flatten_layers()


def variable_index(optimizer: keras.Optimizer, variable: keras.Variable | tf.Variable) -> int:
    """Returns the variable's place among those that the optimizer was built for."""
    return optimizer._get_variable_index(variable)


def adam_moments(
    adam: keras.optimizers.Adam, variable: keras.Variable | tf.Variable
) -> tuple[keras.Variable, keras.Variable]:
    """Returns the running means of the variable's gradient and of its square."""
    index = variable_index(adam, variable)
    return adam._momentums[index], adam._velocities[index]


def shapes(tensors: Sequence[tf.Tensor], first_axis: int) -> list[tuple[int, ...]]:
    """Returns the shapes from that axis on, many times as fast as a new tensor's `shape` does."""
    return [tensor._shape_tuple()[first_axis:] for tensor in tensors]


def flat_caller(concrete: Any) -> Callable[..., list[tf.Tensor] | None]:
    """Returns what runs a concrete function on its flat arguments and captures, unchecked."""
    return concrete.inference_fn.call_flat
