"""Pictures in bytes, seen as 32-bit words while they are only moved about.

TensorFlow has no GPU kernels that gather, scatter or list bytes, so it would copy them to the CPU
and back. Neither direction of this view copies anything.
"""

import tensorflow as tf


def packed(leaf: tf.Tensor) -> tf.Tensor:
    """Returns `[N, ...]` bytes as `[N, W]` words if their rows allow it, and any other as it is."""
    size = leaf.shape[1:].num_elements() if leaf.dtype == tf.uint8 and leaf.shape.rank else None
    if not size or size % 4:
        return leaf
    return tf.bitcast(tf.reshape(leaf, [-1, size // 4, 4]), tf.float32)


def unpacked(words: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Turns `[..., W]` words back into rows like those of `like`, which `packed` was given."""
    if words.dtype == like.dtype:
        return words
    leading = [-1 if size is None else size for size in words.shape[:-1]]
    return tf.reshape(tf.bitcast(words, tf.uint8), [*leading, *like.shape[1:]])
