"""A user's Keras model in a trainer on data: made, checked, and fitted to the trainer's needs."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config import imports
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.private import sublayers
from tfagents_lab.plumbing.user_code import as_input_error

Shape = Sequence[int | None]
TRIAL_ROWS = 3  # Of a batch that a user's layers are tried on. Any shape would broadcast to 1.


def make(name: str, given: Any, *arguments: Any) -> keras.Model:
    """Calls the function that `--model` names, or that was `given` to the Python API."""
    function = imports.user_function("model", name, given)
    with as_input_error(f"The call model({', '.join(map(str, arguments))}) failed"):
        model = function(*arguments)
    if not isinstance(model, keras.Model):
        raise InputError(f"The model's function must return a keras.Model, not {model!r}.")
    if type(model).train_step is not keras.Model.train_step:
        raise InputError(
            "The model has a train_step of its own, which only Model.fit would call. Move its loss "
            "to compute_loss or add_loss, or write a trainer (docs/how-to/trainers.md)."
        )
    return model


def build(model: keras.Model, inputs: Any) -> Any:
    """Returns the outputs of a first call, after which the model has all its weights."""
    with as_input_error(f"The model cannot take a batch of {shapes(inputs)}"):
        outputs = model(inputs, training=False)
    if not model.trainable_weights:
        raise InputError("The model has no trainable weights.")
    require_distinct_names(model)
    return outputs


def for_classes(
    name: str, given: Any, input_shape: Shape, classes: int, windows: Sequence[Shape] = ((),)
) -> keras.Model:
    """Returns a user's network of `[B, classes]` logits.

    With `windows`, which are sizes of the input's open sides, it has logits for each pixel.
    """
    model = make(name, given, tuple(input_shape), classes)
    for sides in windows:
        outputs = build(model, _noise([*sides, *input_shape[len(sides) :]]))
        wanted = [2, *sides, classes]
        if not tf.is_tensor(outputs) or list(outputs.shape) != wanted:
            raise _wrong_shape(f"logits of {wanted}", outputs)
    refuse_probabilities(outputs)
    return _with_input(model, input_shape, lambda logits: logits)


def for_heatmaps(name: str, given: Any, input_shape: Shape, joints: int) -> keras.Model:
    """Returns a user's network of `[B, stacks, H, H, joints]` heatmaps. It may lack the stacks."""
    model = make(name, given, tuple(input_shape), joints)
    outputs = build(model, _noise(input_shape))
    shape = list(outputs.shape) if tf.is_tensor(outputs) else []
    if len(shape) not in (4, 5) or [shape[0], *shape[-2:]] != [2, shape[-3], joints]:
        raise _wrong_shape(
            f"heatmaps of [2, H, H, {joints}] or [2, stacks, H, H, {joints}]", outputs
        )
    stacked = keras.layers.Reshape([1, *shape[1:]][-4:])
    return _with_input(model, input_shape, stacked)


def refuse_probabilities(outputs: tf.Tensor) -> None:
    if np.min(outputs) >= 0 and np.allclose(np.sum(outputs, axis=-1), 1, atol=1e-2):
        raise InputError("The model must return logits, and not probabilities. Remove its softmax.")


def require_distinct_names(model: keras.Layer) -> None:
    paths = collections.Counter(variable.path for variable in model.variables)
    if repeated := [path for path, count in paths.items() if count > 1]:
        raise InputError(
            f"Two of the model's variables are named {repeated[0]}, and a checkpoint goes by "
            "names. Name their layers apart."
        )


def penalty(model: keras.Model) -> tf.Tensor:
    """Returns the sum of the regularisers, and of the losses that the last call added."""
    return sum((tf.reduce_sum(tf.cast(each, tf.float32)) for each in model.losses), tf.zeros([]))


def refresh(model: keras.Model) -> None:
    """Makes each `Normalization` layer use its restored weights, of which it keeps a copy."""
    with tf.init_scope():
        for layer in sublayers(model):
            if isinstance(layer, keras.layers.Normalization):
                layer.finalize_state()


def shapes(nest: Any) -> str:
    described = tf.nest.map_structure(lambda leaf: str(list(getattr(leaf, "shape", ()))), nest)
    return str(described).replace("'", "")


def _noise(shape: Shape) -> tf.Tensor:
    return tf.random.stateless_uniform([2, *shape], [0, 0])


def _with_input(model: keras.Model, shape: Shape, after: Callable[[Any], Any]) -> keras.Model:
    """Returns a functional model, whose `input_shape` is known and whose outputs are `float32`."""
    model.compiled = False  # Or else its file would need the code of a loss that is not used.
    inputs = keras.Input(shape)
    with as_input_error(f"The model cannot take inputs of {list(inputs.shape)}"):
        outputs = after(keras.ops.cast(model(inputs), "float32"))
    return keras.Model(inputs, outputs, name="network")


def _wrong_shape(wanted: str, outputs: Any) -> InputError:
    return InputError(
        f"For a batch of 2, the model must return {wanted}, but it returned {shapes(outputs)}."
    )
