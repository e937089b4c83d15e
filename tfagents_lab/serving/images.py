"""The networks on images, with the resizing and scaling that their data sets do in Pillow."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.data.keypoints import OVERSIZE
from tfagents_lab.losses import heatmaps
from tfagents_lab.networks.mirroring import with_mirror_image
from tfagents_lab.serving.model import Served, Tensors, labelled


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedClassifier(Served):
    """Resizes an image of any size to the network's own."""

    def serve(self, inputs: Tensors) -> Tensors:
        image = _as_bytes(inputs["image"], self.facts)
        facts = self.facts
        down, across = map(_resizing, _sides(image), self.network.input_shape[1:3])
        pixels = _mixed(image, down, across)
        logits = with_mirror_image(self.network, pixels) if facts["flip"] else self.network(pixels)
        return labelled(logits, facts["temperature"])


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedPose(Served):
    """Looks at the smallest square that holds the image."""

    def serve(self, inputs: Tensors) -> Tensors:
        image = _as_bytes(inputs["image"], self.facts)
        facts = self.facts
        side = self.network.input_shape[1]
        height, width = _sides(image)
        longer = tf.maximum(height, width)
        pixels = _mixed(image, *(_squaring(each, longer, side) for each in (height, width)))
        if facts["mirrored"]:
            maps = with_mirror_image(self.network, pixels, facts["mirrored"])
        else:
            maps = self.network(pixels)
        places, heights = heatmaps.peaks(maps[:, -1])
        corner = (tf.stack([width, height]) - 1 - longer) / 2
        return {"points": longer * places + corner, "confidence": tf.clip_by_value(heights, 0, 1)}


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedSegmenter(Served):
    """Takes the whole image or volume as one window."""

    def serve(self, inputs: Tensors) -> Tensors:
        image = inputs["image"]
        facts = self.facts
        if limits := facts["intensity_range"]:
            scaled = tf.clip_by_value((image - limits[0]) / (limits[1] - limits[0]), 0, 1) * 2 - 1
        else:  # Axis 3 is an image's channels, and a volume's depth.
            mean, variance = tf.nn.moments(image, (1, 2, 3), keepdims=True)
            scaled = (image - mean) / tf.maximum(tf.sqrt(variance), 1e-8)
        sides = tf.unstack(tf.shape(image))[1:-1]
        for axis, side in enumerate(sides, start=1):  # The edge is repeated.
            places = tf.range(side + -side % facts["multiple"])
            scaled = tf.gather(scaled, tf.minimum(places, side - 1), axis=axis)
        logits = self.network(scaled)[(slice(None), *map(slice, sides))]
        mask = tf.gather(facts["mask_values"], tf.argmax(logits, -1, tf.int32))
        return {"probabilities": tf.nn.softmax(logits), "mask": mask}


def _as_bytes(image: tf.Tensor, facts: Mapping[str, Any]) -> tf.Tensor:
    """Scales an image of more than 8 bits, which comes as floats, to lie from 0 to 255."""
    if limits := facts.get("levels"):
        return (image - limits[0]) * (255 / (limits[1] - limits[0]))
    return image


def _sides(image: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack(tf.cast(tf.shape(image)[1:3], tf.float32))


def _mixed(image: tf.Tensor, down: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
    """Scales bytes to 0 to 1, and mixes their rows and columns by these `[new, old]` matrices."""
    planes = tf.transpose(tf.cast(image, tf.float32) / 255, [0, 3, 1, 2])
    return tf.transpose(tf.matmul(down @ planes, across, transpose_b=True), [0, 2, 3, 1])


def _centres(count: tf.Tensor | int) -> tf.Tensor:
    return tf.cast(tf.range(tf.cast(count, tf.int32)), tf.float32) + 0.5


def _triangles(places: tf.Tensor, old: tf.Tensor, reach: tf.Tensor | float) -> tf.Tensor:
    weights = tf.nn.relu(1 - tf.abs(places[:, None] - _centres(old)) / reach)
    return weights / tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1e-8)


def _resizing(old: tf.Tensor, new: tf.Tensor | int) -> tf.Tensor:
    """Returns the matrix that does along one axis what `images.resized` does."""
    return _triangles(_centres(new) * old / new, old, tf.maximum(old / new, 1))


def _squaring(old: tf.Tensor, longer: tf.Tensor, side: int) -> tf.Tensor:
    """Returns the matrix by which the pose trainer shrinks and squares one axis of an image."""
    shrunk = tf.minimum(old, tf.math.ceil(old * (OVERSIZE * side) / longer))
    places = (_centres(side) * longer / side + (old - longer) / 2) * shrunk / old
    inside = tf.cast((places >= 0) & (places < shrunk), tf.float32)
    return inside[:, None] * _triangles(places, shrunk, 1.0) @ _resizing(old, shrunk)
