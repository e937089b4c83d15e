"""ResNet-50 (He et al., 2016) with the weights of a timm or torchvision state dictionary.

These stride in a block's 3 x 3 convolution, so they do not fit `keras.applications.ResNet50`.
"""

import keras
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained

_BLOCKS = (3, 4, 6, 3)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
_LAYOUT = {"data_format": "channels_last"}  # Else keras.json would choose.


def resnet50(weights: pretrained.Weights) -> keras.Model:
    """Maps `[B, H, W, 3]` images from 0 to 255 to `[B, 2048]`, the mean of the last feature map."""
    images = keras.Input((None, None, 3))
    x = keras.layers.Normalization(
        mean=255 * _IMAGENET_MEAN, variance=(255 * _IMAGENET_DEVIATION) ** 2
    )(images)
    x = keras.ops.relu(_convolved(x, weights, "conv1", "bn1", stride=2))
    x = keras.layers.MaxPooling2D(3, 2, **_LAYOUT)(keras.layers.ZeroPadding2D(1, **_LAYOUT)(x))
    for stage, blocks in enumerate(_BLOCKS, start=1):
        for block in range(blocks):
            x = _bottleneck(x, weights, stage, block)
    weights.require_all_used("a ResNet-50", unneeded=("fc.*", "*.num_batches_tracked"))
    return keras.Model(images, keras.layers.GlobalAveragePooling2D(**_LAYOUT)(x), name="resnet50")


def _bottleneck(
    x: keras.KerasTensor, weights: pretrained.Weights, stage: int, block: int
) -> keras.KerasTensor:
    at = f"layer{stage}.{block}"
    stride = 2 if stage > 1 and block == 0 else 1
    y = keras.ops.relu(_convolved(x, weights, f"{at}.conv1", f"{at}.bn1"))
    y = keras.ops.relu(_convolved(y, weights, f"{at}.conv2", f"{at}.bn2", stride))
    y = _convolved(y, weights, f"{at}.conv3", f"{at}.bn3")
    if block == 0:
        x = _convolved(x, weights, f"{at}.downsample.0", f"{at}.downsample.1", stride)
    return keras.ops.relu(x + y)


def _convolved(
    x: keras.KerasTensor, weights: pretrained.Weights, conv: str, norm: str, stride: int = 1
) -> keras.KerasTensor:
    kernel = weights[f"{conv}.weight"]
    parts = ("weight", "bias", "running_mean", "running_var")
    statistics = [weights[f"{norm}.{part}"] for part in parts]
    try:
        filters, _, side, _ = kernel.shape
        convolution = keras.layers.Conv2D(filters, side, stride, use_bias=False, **_LAYOUT)
        normalisation = keras.layers.BatchNormalization(epsilon=1e-5)
        x = normalisation(convolution(keras.layers.ZeroPadding2D(side // 2, **_LAYOUT)(x)))
        convolution.set_weights([kernel.transpose(2, 3, 1, 0)])
        normalisation.set_weights(statistics)
    except ValueError:
        raise InputError(
            f"{weights.source} is not a ResNet-50: {conv} has another shape."
        ) from None
    return x
