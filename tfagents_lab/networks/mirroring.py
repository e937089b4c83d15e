"""Inference on images and their mirror images, for a network that has learnt on both."""

from collections.abc import Callable, Sequence

import tensorflow as tf


def with_mirror_image(
    infer: Callable[[tf.Tensor], tf.Tensor], images: tf.Tensor, joints: Sequence[int] = ()
) -> tf.Tensor:
    """Averages both views. For `[B, S, H, H, K]` heatmaps, give each joint's counterpart."""
    plain, mirrored = tf.split(infer(tf.concat([images, tf.reverse(images, [2])], 0)), 2)
    if len(joints):
        mirrored = tf.gather(tf.reverse(mirrored, [3]), joints, axis=-1)
    return (plain + mirrored) / 2
