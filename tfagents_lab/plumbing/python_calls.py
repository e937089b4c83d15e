"""Calls from a running graph back into Python, whose exceptions come out as themselves."""

import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

_raised: dict[str, BaseException] = {}


def call_python(
    function: Callable[..., Sequence[Any]], arguments: Sequence[tf.Tensor], specs: Any
) -> Any:
    """Calls Python from a graph. `function` takes arrays, and returns one for each of `specs`."""

    def guarded(*arrays: Any) -> Sequence[Any]:
        try:
            return function(*arrays)
        except BaseException as error:
            token = uuid.uuid4().hex
            _raised[token] = error
            raise RuntimeError(f"callback {token}") from None

    leaves = tf.nest.flatten(specs)
    results = tf.numpy_function(guarded, arguments, [leaf.dtype for leaf in leaves])
    for result, leaf in zip(results := tf.nest.flatten(results), leaves, strict=True):
        result.set_shape(leaf.shape)
    return tf.nest.pack_sequence_as(specs, results)


def original(error: tf.errors.OpError) -> BaseException:
    """Returns what a Python call raised, if that is why the graph failed, and else `error`."""
    token = re.search(r"callback ([0-9a-f]{32})", error.message)
    return _raised.pop(token[1], error) if token else error
