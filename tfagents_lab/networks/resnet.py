"""ResNet-50 (He et al., 2016) with the weights of a timm or torchvision state dictionary.

These stride in a block's 3 x 3 convolution, so they do not fit `keras.applications.ResNet50`.
"""

from collections.abc import Mapping

import keras
import numpy as np

_BLOCKS = (3, 4, 6, 3)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def resnet50(weights: Mapping[str, np.ndarray]) -> keras.Model:
    """Maps `[B, H, W, 3]` images from 0 to 255 to `[B, 2048]`, the mean of the last feature map."""

    def convolve(x: keras.KerasTensor, conv: str, norm: str, stride: int = 1) -> keras.KerasTensor:
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0)
        convolution = keras.layers.Conv2D(kernel.shape[3], len(kernel), stride, use_bias=False)
        normalisation = keras.layers.BatchNormalization(epsilon=1e-5)
        x = normalisation(convolution(keras.layers.ZeroPadding2D(len(kernel) // 2)(x)))
        convolution.set_weights([kernel])
        parts = ("weight", "bias", "running_mean", "running_var")
        normalisation.set_weights([weights[f"{norm}.{part}"] for part in parts])
        return x

    images, relu = keras.Input((None, None, 3)), keras.ops.relu
    x = keras.layers.Normalization(
        mean=255 * _IMAGENET_MEAN, variance=(255 * _IMAGENET_DEVIATION) ** 2
    )(images)
    x = relu(convolve(x, "conv1", "bn1", stride=2))
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    for stage, blocks in enumerate(_BLOCKS, start=1):
        for block in range(blocks):
            at, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = relu(convolve(x, f"{at}.conv1", f"{at}.bn1"))
            y = relu(convolve(y, f"{at}.conv2", f"{at}.bn2", stride))
            y = convolve(y, f"{at}.conv3", f"{at}.bn3")
            if block == 0:
                x = convolve(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
            x = relu(x + y)
    return keras.Model(images, keras.layers.GlobalAveragePooling2D()(x), name="resnet50")
