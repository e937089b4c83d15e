"""Runs exported models as another program would: `python consumer.py FORMAT,... FOLDER...`.

It reads FOLDER/inputs.npz, and writes FOLDER/FORMAT.npz.
"""

import sys
from pathlib import Path

import numpy as np


def keras(folder, inputs):
    import keras

    import tfagents_lab.serving  # noqa: F401 (registers the layers)

    return keras.saving.load_model(folder / "model.keras")(inputs)


def saved_model(folder, inputs):
    import tensorflow as tf

    return tf.saved_model.load(str(folder / "saved_model")).signatures["serving_default"](**inputs)


def litert(folder, inputs):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(folder / "model.tflite")).get_signature_runner()(**inputs)


if __name__ == "__main__":
    for name in sys.argv[1].split(","):
        for folder in map(Path, sys.argv[2:]):
            np.savez(folder / name, **globals()[name](folder, dict(np.load(folder / "inputs.npz"))))
        assert name == "keras" or "tfagents_lab" not in sys.modules
