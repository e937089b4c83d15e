"""Trains your own Keras model on your own arrays, scores it, and predicts with it.

Run it with `python examples/supervised.py`. It is described in docs/how-to/supervised.md.
"""

import keras
import numpy as np

from tfagents_lab import api


def make_houses(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns four features of each house, and its price with noise of deviation 0.1."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (count, 4))
    price = 2 * x[:, 0] + np.sin(3 * x[:, 1]) + x[:, 2] * x[:, 3]
    return x, price + random.normal(0, 0.1, count)


def make_model() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input([4]),
            keras.layers.Dense(64, "relu", kernel_regularizer=keras.regularizers.L2(1e-5)),
            keras.layers.Dense(64, "relu"),
            keras.layers.Dense(1),
        ]
    )


if __name__ == "__main__":
    data = make_houses(2000, seed=0)  # A tenth validates, and a tenth is kept for the test.
    settings = api.SupervisedSettings(run_dir="runs/prices", epochs=20)
    api.train(settings, model=make_model, loss="mse", metrics=["mae"], data=data)

    summary = api.evaluate("runs/prices", model=make_model, data=data)["summary"]
    print(f"Mean absolute error on the test data: {summary['mae']:.3f}")

    x, price = make_houses(3, seed=1)
    predicted = api.load("runs/prices", model=make_model).predict(x)
    print("Predicted:", predicted[:, 0].round(2), "True:", price.round(2))
