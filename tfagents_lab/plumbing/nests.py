"""Operations on nested tensors that share their leading axes."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfagents_lab.plumbing import onednn
from tfagents_lab.plumbing.byte_words import packed, unpacked


def select(condition: tf.Tensor, chosen: Any, otherwise: Any) -> Any:
    """Rows of `chosen` where `condition` `[B]` holds, and of `otherwise` elsewhere."""

    def where(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.Select(condition=condition, x=first, y=second)  # It copies whole rows.

    return tf.nest.map_structure(where, chosen, otherwise)


def gather(nest: Any, rows: tf.Tensor) -> Any:
    def of(leaf: tf.Tensor) -> tf.Tensor:
        return unpacked(tf.gather(packed(leaf := tf.convert_to_tensor(leaf)), rows), leaf)

    return tf.nest.map_structure(of, nest)


def scatter(nest: Any, rows: tf.Tensor, new: Any) -> Any:
    """Returns a copy in which these `[N]` rows are the new ones."""

    def into(leaf: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        if leaf.dtype == tf.bool:  # A GPU has no kernel for it.
            return into(tf.cast(leaf, tf.float32), tf.cast(values, tf.float32)) > 0
        updated = tf.tensor_scatter_nd_update(packed(leaf), rows[:, None], packed(values))
        return unpacked(updated, leaf)

    return tf.nest.map_structure(into, nest, new)


def merge_time(nest: Any) -> Any:
    """Reshapes `[T, B, ...]` to `[T * B, ...]`."""
    return tf.nest.map_structure(lambda leaf: tf.reshape(leaf, [-1, *leaf.shape[2:]]), nest)


def split_time(nest: Any, shape: tf.TensorShape) -> Any:
    """Reshapes `[T * B, ...]` to `[T, B, ...]`, where `shape` is `[T, B]`. T may be unknown."""
    leading = [shape[0] or -1, shape[1]]
    return tf.nest.map_structure(lambda leaf: tf.reshape(leaf, [*leading, *leaf.shape[1:]]), nest)


def swap_axes(nest: Any) -> Any:
    """Turns `[T, B, ...]` into `[B, T, ...]`, and back."""

    def swap(leaf: tf.Tensor) -> tf.Tensor:
        return tf.transpose(leaf, [1, 0, *range(2, len(leaf.shape))])

    return tf.nest.map_structure(swap, nest)


def join(nests: Sequence[Any], axis: int = 0) -> Any:
    """Returns the rows of all of `nests`, one after another."""
    return tf.nest.map_structure(lambda *leaves: tf.concat(leaves, axis), *nests)


def never_alone(function: Callable[..., Any], *batches: Any) -> Any:
    """Calls a function of batches, which under oneDNN is given a batch of one row twice over.

    For a single row, TensorFlow keeps the weights in a layout for which oneDNN has only its
    reference kernel on AVX2, and a convolution then takes hundreds of times as long.
    """
    if not onednn.is_turned_on():
        return function(*batches)
    size = tf.shape(tf.nest.flatten(batches)[0])[0]
    results = function(*gather(batches, tf.range(tf.maximum(size, 2)) % size))
    return tf.nest.map_structure(lambda leaf: leaf[:size], results)


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, inputs: Any, stop: Any = None
) -> tuple[Any, Any]:
    """Loops `carry, output = step(carry, inputs[t])`. Returns the last carry and `[T]` outputs.

    It ends early at the time `stop`, and the outputs from there on are zeros.
    """
    first = tf.nest.flatten(inputs)[0]
    length = first.shape[0] or tf.shape(first)[0]
    # Traced apart only for the outputs' shapes: calling this trace would cost a thread hand-over.
    specs = tf.nest.map_structure(lambda leaf: tf.TensorSpec(leaf.shape[1:], leaf.dtype), inputs)
    outputs: list[Any] = []  # One step's, for their shapes and types.

    def packing(carry: Any, row: Any) -> tuple[Any, Any]:
        carry, output = step(carry, row)
        outputs[:] = [output]
        return carry, tf.nest.map_structure(packed, output)

    traced = tf.function(packing, autograph=False).get_concrete_function(carry, specs)
    arrays = tf.nest.map_structure(
        lambda leaf: tf.TensorArray(leaf.dtype, length, element_shape=leaf.shape),
        traced.structured_outputs[1],
    )

    def body(time: tf.Tensor, carry: Any, arrays: Any) -> tuple[tf.Tensor, Any, Any]:
        carry, output = packing(carry, gather(inputs, time))
        arrays = tf.nest.map_structure(lambda array, leaf: array.write(time, leaf), arrays, output)
        return time + 1, carry, arrays

    _, carry, arrays = tf.while_loop(
        lambda time, *_: time < (length if stop is None else stop),
        body,
        (0, carry, arrays),
        maximum_iterations=length,
        parallel_iterations=2,  # Each one that runs ahead holds a batch in memory.
    )
    return carry, tf.nest.map_structure(lambda a, like: unpacked(a.stack(), like), arrays, *outputs)


def recur(
    step: Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, Any]],
    memory: tf.Tensor,
    features: tf.Tensor,
    forget: tf.Tensor,
) -> Any:
    """Returns the `[T * B, ...]` outputs of `memory, output = step(memory, row)` for `[T * B, F]`
    features.

    The memory is cleared after each step where `forget` `[T, B]`.
    """

    def one(memory: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
        memory, output = step(memory, now[0])
        return tf.where(now[1][:, None], 0.0, memory), output

    features = split_time(features, forget.shape)
    return merge_time(scan(one, memory, (features, forget))[1])
