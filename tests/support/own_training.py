"""Models and data as a user would bring them to the trainers on data."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def line(count=100, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 3))
    return x, x @ [1.0, -2.0, 0.5]


class NoisyExamples:
    def __init__(self):
        self.x, self.y = line()

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        return self.x[index] + np.random.normal(size=3), self.y[index]


class ShuffledBatches(keras.utils.PyDataset):
    """It shuffles after each epoch, adds noise, and ends on a short batch."""

    def __init__(self):
        super().__init__()
        self.x, self.y = line()
        self.order = np.arange(len(self.x))

    def __len__(self):
        return 3

    def __getitem__(self, index):
        rows = self.order[40 * index : 40 * (index + 1)]
        return self.x[rows] + np.random.normal(size=(len(rows), 3)), self.y[rows]

    def on_epoch_end(self):
        np.random.shuffle(self.order)


def shuffled_pipeline():
    return tf.data.Dataset.from_tensor_slices(line()).shuffle(100, seed=1).batch(20)


def small():
    inputs = keras.Input([3])
    hidden = layers.Dropout(0.3)(layers.BatchNormalization(name="norm")(layers.Dense(8)(inputs)))
    return keras.Model(inputs, layers.Dense(1, name="head")(hidden))


class Penalised(layers.Layer):
    def call(self, inputs):
        self.add_loss(0.1 * keras.ops.mean(inputs**2))
        return inputs


def two_heads():
    inputs = keras.Input([3])
    hidden = layers.BatchNormalization(name="frozen", trainable=False)(inputs)
    hidden = layers.Dense(8, "tanh", kernel_regularizer="l2", activity_regularizer="l1")(hidden)
    hidden = Penalised()(layers.BatchNormalization()(hidden))
    heads = {"price": layers.Dense(1)(hidden), "kind": layers.Dense(2, "softmax")(hidden)}
    return keras.Model(inputs, heads)


def two_inputs():
    inputs = {"left": keras.Input([1], name="left"), "right": keras.Input([2], name="right")}
    both = layers.Concatenate()(list(inputs.values()))
    heads = [layers.Dense(1, name="price")(both), layers.Dense(1, "sigmoid", name="kind")(both)]
    return keras.Model(inputs, heads)


def tagger():
    return keras.Sequential([layers.Embedding(5, 4, mask_zero=True), layers.Dense(5, "softmax")])


def classifier(input_shape, classes):
    return keras.Sequential(
        [
            layers.Conv2D(4, 3, activation="relu", kernel_regularizer=keras.regularizers.L2(1.0)),
            layers.GlobalAveragePooling2D(),
            layers.Dense(classes, name="head"),
        ]
    )


def per_pixel(input_shape, outputs):
    """It suits the segmenter and the pose trainer, for even sides."""
    inputs = keras.Input(input_shape)
    halved = layers.Conv2D(4, 3, 2, "same", activation="relu")(inputs)
    return keras.Model(inputs, layers.Conv2DTranspose(outputs, 2, 2, name="head")(halved))
