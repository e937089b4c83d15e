"""Turns recorded frames `[N, H, W, 3]` into the features `[N, F]` that an agent sees."""

from collections.abc import Callable

import numpy as np

from tfagents_lab.config.navigation import RecordingSettings
from tfagents_lab.errors import InputError

Extractor = Callable[[np.ndarray], np.ndarray]

_BLOCK = 10  # Pixels averaged along each axis.
_RESNET_BATCH = 16
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def make_extractor(settings: RecordingSettings) -> Extractor:
    return _pixels if settings.features == "pixels" else _resnet50(settings.resnet_weights)


def _pixels(frames: np.ndarray) -> np.ndarray:
    count, height, width, colours = frames.shape
    blocks = frames.reshape(count, height // _BLOCK, _BLOCK, width // _BLOCK, _BLOCK, colours)
    return (blocks.mean(axis=(2, 4)) / 255).reshape(count, -1).astype(np.float32)


def _resnet50(weights: str) -> Extractor:
    """The last feature map of a ResNet, averaged over the image."""
    try:
        import keras_hub
    except ImportError as error:
        raise InputError(
            '--features=resnet50 needs an extra: run `pip install ".[resnet]"` in the checkout.'
        ) from error
    try:
        backbone = keras_hub.models.Backbone.from_preset(weights)
    except Exception as error:  # Each hub's client has errors of its own.
        raise InputError(f"--resnet_weights={weights} cannot be loaded: {error}") from error

    def extract(frames: np.ndarray) -> np.ndarray:
        features = []
        for first in range(0, len(frames), _RESNET_BATCH):
            images = frames[first : first + _RESNET_BATCH].astype(np.float32) / 255
            maps = backbone.predict_on_batch((images - _IMAGENET_MEAN) / _IMAGENET_DEVIATION)
            features.append(maps.mean(axis=(1, 2)))
        return np.concatenate(features)

    return extract
