"""Functions traced once into a graph, which any thread can then run without the GIL."""

import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfagents_lab import callbacks

_TRACING = threading.RLock()  # Keras layers are not made for being traced by two threads.


class Compiled:
    """`function`, traced at its first call. Other shapes are an error, never a new trace.

    Arguments and results are nested tensors, in which None may stand. AutoGraph is off: write
    loops with `tf.while_loop`.
    """

    def __init__(
        self, function: Callable[..., Any], *, any_batch_size: bool = False, xla: bool = False
    ) -> None:
        self._function, self._free_axes = function, int(any_batch_size)
        self._xla = xla
        self._concrete: Any = None

    def __call__(self, *arguments: Any) -> Any:
        concrete = self._concrete or self.trace(*arguments)
        tensors = [leaf for leaf in tf.nest.flatten(arguments) if leaf is not None]
        if (shapes := self._shapes_of(tensors)) != self._shapes:
            raise ValueError(f"Traced for the shapes {self._shapes}, but called with {shapes}.")
        # Calling `concrete` itself binds a signature each time, which outlasts a small graph.
        try:
            outputs = iter(concrete.inference_fn.call_flat(*tensors, *self._captured) or ())
        except tf.errors.OpError as error:
            raise callbacks.original(error) from None
        leaves = [next(outputs) if present else None for present in self._present]
        return tf.nest.pack_sequence_as(concrete.structured_outputs, leaves)

    def trace(self, *arguments: Any) -> Any:
        with _TRACING:
            if self._concrete is None:
                function = tf.function(self._dense, autograph=False, jit_compile=self._xla or None)
                concrete = function.get_concrete_function(
                    *tf.nest.map_structure(self._spec, arguments)
                )
                given = [leaf for leaf in tf.nest.flatten(arguments) if leaf is not None]
                self._shapes, self._captured = self._shapes_of(given), concrete.captured_inputs
                results = tf.nest.flatten(concrete.structured_outputs)
                self._present = [leaf is not None for leaf in results]
                self._concrete = concrete
        return self._concrete

    def _dense(self, *arguments: Any) -> Any:
        """The results as plain tensors: an embedding's gradient comes as slices."""
        return tf.nest.map_structure(
            lambda leaf: None if leaf is None else tf.convert_to_tensor(leaf),
            self._function(*arguments),
        )

    def _shapes_of(self, tensors: list[tf.Tensor]) -> list[list[int]]:
        return [tensor.shape.as_list()[self._free_axes :] for tensor in tensors]

    def _spec(self, tensor: Any) -> tf.TensorSpec | None:
        if tensor is None:
            return None
        shape = [None] * self._free_axes + tensor.shape.as_list()[self._free_axes :]
        return tf.TensorSpec(shape, tensor.dtype)
