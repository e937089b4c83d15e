"""The user's code that a stored run names in its flags."""

import keras


def with_dropout_and_batch_norm(space):
    layers = [keras.layers.Dense(5), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
    return keras.Sequential([keras.Input(space.shape), *layers])
