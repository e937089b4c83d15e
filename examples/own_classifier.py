"""Puts your own Keras model in the image classifier, in place of MobileNetV2.

Run it with `python examples/own_classifier.py`. It is described in docs/how-to/supervised.md.
"""

from pathlib import Path

import keras
import numpy as np

from tfagents_lab import api


def make_images(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns noisy grey images with one bright line, and whether that runs across or down."""
    random = np.random.default_rng(seed)
    images = random.integers(0, 128, (count, 16, 16, 1), np.uint8)
    labels = random.choice(["across", "down"], count)
    for image, label in zip(images, labels, strict=True):
        lines = image if label == "across" else image.swapaxes(0, 1)
        lines[random.integers(3, 13)] = 255
    return images, labels


def make_model(input_shape: tuple[int, int, int], classes: int) -> keras.Model:
    """Returns a model from pixels between 0 and 1 to logits, and so without a softmax."""
    return keras.Sequential(
        [
            keras.Input(input_shape),
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.GlobalMaxPooling2D(),
            keras.layers.Dense(classes),
        ]
    )


if __name__ == "__main__":
    images, labels = make_images(300, seed=0)
    Path("runs").mkdir(exist_ok=True)
    np.savez("runs/lines.npz", images=images, labels=labels)

    settings = api.ClassifierSettings(
        run_dir="runs/lines", data="runs/lines.npz", epochs=15, batch_size=32, learning_rate=0.02
    )
    api.train(settings, model=make_model)

    images, labels = make_images(100, seed=1)
    classifier = api.load("runs/lines", model=make_model)
    predicted = np.take(classifier.facts["classes"], classifier.predict(images)["label"])
    print(f"Accuracy on new images: {np.mean(predicted == labels):.2f}")
