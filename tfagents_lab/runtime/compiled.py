"""Functions traced once into a graph, which any thread can then run without the GIL."""

import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_TRACING = threading.RLock()  # Keras layers are not made for being traced by two threads.


class Compiled:
    """`function`, traced at its first call. Other shapes are an error, never a new trace.

    Arguments are nested tensors, in which None may stand. AutoGraph is off: write loops
    with `tf.while_loop`.
    """

    def __init__(self, function: Callable[..., Any], *, any_batch_size: bool = False) -> None:
        self._function, self._any_batch_size = function, any_batch_size
        self._concrete: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._concrete or self.trace(*arguments))(*arguments)

    def trace(self, *arguments: Any) -> Any:
        with _TRACING:
            if self._concrete is None:
                function = tf.function(self._function, autograph=False)
                specs = tf.nest.map_structure(self._spec, arguments)
                self._concrete = function.get_concrete_function(*specs)
        return self._concrete

    def _spec(self, tensor: Any) -> tf.TensorSpec | None:
        if tensor is None:
            return None
        shape = (None, *tensor.shape[1:]) if self._any_batch_size else tensor.shape
        return tf.TensorSpec(shape, tensor.dtype)
