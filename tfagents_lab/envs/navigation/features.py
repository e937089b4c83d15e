"""Turns recorded frames `[N, H, W, 3]` into the features `[N, F]` that an agent sees."""

import math
from collections.abc import Callable

import numpy as np

from tfagents_lab.config.worlds.navigation import FeatureSettings

Extractor = Callable[[np.ndarray], np.ndarray]

PIXELS = (12, 16)  # The rows and columns of colours that `--features=pixels` stores.
_RESNET_BATCH = 16


def make_extractor(settings: FeatureSettings) -> Extractor:
    return _pixels if settings.features == "pixels" else _resnet50(settings.resnet_weights)


def are_pixels(features: np.ndarray) -> bool:
    """Says whether `[..., F]` features have the size and the range of `--features=pixels`."""
    return (
        features.shape[-1] == 3 * math.prod(PIXELS) and 0 <= features.min() <= features.max() <= 1
    )


def _pixels(frames: np.ndarray) -> np.ndarray:
    count, height, width, colours = frames.shape
    rows, columns = PIXELS
    blocks = frames.reshape(count, rows, height // rows, columns, width // columns, colours)
    return (blocks.mean(axis=(2, 4)) / 255).reshape(count, -1).astype(np.float32)


def _resnet50(source: str) -> Extractor:
    # Only these features need TensorFlow, which takes seconds to import.
    from tfagents_lab.networks import resnet

    network = resnet.frozen(source, "resnet50")
    return lambda frames: network.predict(frames / np.float32(255), _RESNET_BATCH, verbose=0).mean(
        axis=(1, 2)
    )
