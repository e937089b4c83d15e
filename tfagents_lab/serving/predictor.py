"""Predictions on arrays in memory, by the same model that `export` writes."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import layouts
from tfagents_lab.plumbing.user_code import as_input_error
from tfagents_lab.serving.model import Served


class Predictor:
    """A trained model. `network` is its Keras model, and `step` its checkpoint's.

    `facts` has what a user needs to read the outputs, such as the `classes`.
    """

    def __init__(
        self,
        served: Served,
        step: int = 0,
        on_device: Callable[[], Any] = contextlib.nullcontext,
    ) -> None:
        self.network = served.network
        self.facts = served.facts
        self.step = step
        self._served = served
        self._on_device = on_device
        self._serve = tf.function(served, autograph=False, reduce_retracing=True)

    def predict(self, inputs: Any, batch_size: int = 32) -> Any:
        """Returns NumPy arrays for `inputs`, whose first axis counts the examples."""
        outputs = self.named_outputs(inputs, batch_size)
        layout = self._served.output_layout
        return layouts.from_names(layout, outputs) if layout else outputs

    def named_outputs(self, inputs: Any, batch_size: int) -> dict[str, np.ndarray]:
        """Returns what `predict` does, but always as a dictionary of arrays."""
        arrays = self._named_inputs(inputs)
        counts = {len(array) for array in arrays.values()}
        if len(counts) > 1 or not min(counts) or batch_size < 1:
            raise InputError("The inputs need equally many rows, and each batch at least one.")
        batches = []
        with self._on_device(), as_input_error("The model cannot take these inputs"):
            for start in range(0, min(counts), batch_size):
                batch = {
                    name: tf.constant(x[start : start + batch_size]) for name, x in arrays.items()
                }
                batches.append(self._serve(batch))
        return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}

    def _named_inputs(self, inputs: Any) -> dict[str, np.ndarray]:
        layout, specs = self._served.input_layout, self._served.specs
        is_named = isinstance(inputs, dict) and specs.keys() <= inputs.keys()
        try:
            named = inputs if is_named else layouts.by_name(layout, inputs)
        except ValueError:
            raise InputError(f"Expected inputs like those in training: {layout}.") from None
        return {name: _checked(name, named[name], spec) for name, spec in specs.items()}


def _checked(name: str, value: Any, spec: tf.TensorSpec) -> np.ndarray:
    """Returns the array in the spec's type and shape. It may lack a last axis of 1."""
    with as_input_error(f"{name} is no array of {spec.dtype.name}"), np.errstate(invalid="ignore"):
        given = np.asarray(value)
        array = (
            given
            if spec.dtype == tf.string
            else given.astype(spec.dtype.as_numpy_dtype, copy=False)
        )
    if spec.dtype.is_integer and not np.array_equal(array, given):
        raise InputError(
            f"{name}: expected whole numbers from {spec.dtype.min} to {spec.dtype.max}, but these "
            f"are {given.dtype} from {given.min()} to {given.max()}."
        )
    if array.ndim == len(spec.shape) - 1 and spec.shape[-1] == 1 and array.shape[-1:] != (1,):
        array = array[..., None]
    if not spec.shape.is_compatible_with(array.shape):
        raise InputError(f"{name}: expected the shape {list(spec.shape)}, not {list(given.shape)}.")
    return array
