"""Functions traced once into a graph, which any thread can then run without the GIL.

A small graph takes less time than `tf.function` needs to bind its arguments, hand it to a thread
pool and rebuild its results, so all three are done more directly here.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfagents_lab.plumbing import private, python_calls
from tfagents_lab.runtime.devices import SERIAL, executor

_TRACING = threading.RLock()  # Keras layers are not made for being traced by two threads.


class Compiled:
    """Runs `function` as traced at its first call. Other shapes are an error, never a new trace.

    Arguments and results are nested tensors, in which None may stand. AutoGraph is off: write
    loops with `tf.while_loop`. A `wide` graph has large ops that can run side by side, so it
    goes to TensorFlow's thread pool.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        any_batch_size: bool = False,
        any_shape: bool = False,
        xla: bool = False,
        wide: bool = False,
    ) -> None:
        self._function = function
        self._xla = xla
        self._wide = wide
        self._free_axes = sys.maxsize if any_shape else int(any_batch_size)
        self._concrete: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._wide and SERIAL.get():
            with executor(serial=False):
                return self(*arguments)
        if self._concrete is None:
            self.trace(*arguments)
        tensors = [leaf for leaf in tf.nest.flatten(arguments) if leaf is not None]
        if (shapes := private.shapes(tensors, self._free_axes)) != self._shapes:
            raise ValueError(f"Traced for the shapes {self._shapes}, but called with {shapes}.")
        try:
            return self._rebuild(iter(self._run(tensors + self._captured) or ()))
        except tf.errors.OpError as error:
            raise python_calls.original(error) from None

    def trace(self, *arguments: Any) -> Any:
        """Returns the concrete function, which is traced for these arguments if it is not yet."""
        with _TRACING:
            if self._concrete is None:
                function = tf.function(self._dense, autograph=False, jit_compile=self._xla or None)
                concrete = function.get_concrete_function(
                    *tf.nest.map_structure(self._spec, arguments)
                )
                given = [leaf for leaf in tf.nest.flatten(arguments) if leaf is not None]
                self._shapes = private.shapes(given, self._free_axes)
                self._captured = concrete.captured_inputs
                self._name = concrete.name
                self._types = [each.dtype for each in concrete.outputs]
                self._call_flat = private.flat_caller(concrete)
                self._rebuild = _rebuilder(concrete.structured_outputs)
                self._concrete = concrete
        return self._concrete

    def _run(self, tensors: list[tf.Tensor]) -> list[tf.Tensor] | None:
        if SERIAL.get() and not self._xla:  # As an op, the graph stays on the calling thread.
            return tf.raw_ops.StatefulPartitionedCall(args=tensors, Tout=self._types, f=self._name)
        return self._call_flat(*tensors)

    def _dense(self, *arguments: Any) -> Any:
        """Returns the results as plain tensors: an embedding's gradient comes as slices."""
        return tf.nest.map_structure(
            lambda leaf: None if leaf is None else tf.convert_to_tensor(leaf),
            self._function(*arguments),
        )

    def _spec(self, tensor: Any) -> tf.TensorSpec | None:
        if tensor is None:
            return None
        shape = [None if axis < self._free_axes else n for axis, n in enumerate(tensor.shape)]
        return tf.TensorSpec(shape, tensor.dtype)


def _rebuilder(nest: Any) -> Callable[[Iterator[tf.Tensor]], Any]:
    """Returns a quick `tf.nest.pack_sequence_as` for one structure, whose None takes no tensor."""
    if not tf.nest.is_nested(nest):
        return (lambda _: None) if nest is None else next
    if isinstance(nest, Mapping):
        named = {key: _rebuilder(nest[key]) for key in sorted(nest)}
        return lambda leaves: {key: part(leaves) for key, part in named.items()}
    parts = list(map(_rebuilder, nest))
    make = getattr(nest, "_make", type(nest))
    return lambda leaves: make([part(leaves) for part in parts])
