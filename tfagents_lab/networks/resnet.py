"""ResNets (He et al., 2016) that take the weights of timm and torchvision.

Those stride in a block's 3 x 3 convolution, so they do not fit `keras.applications.ResNet50`.
Layers have the names of their PyTorch modules, with underscores for dots.
"""

import keras

from tfagents_lab.config.trainers.classifier import RESNETS
from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained, torch_layers
from tfagents_lab.networks.batch_norm import BatchNorm

_IMAGENET_MEAN = [0.485, 0.456, 0.406]
_IMAGENET_VARIANCE = [0.229**2, 0.224**2, 0.225**2]
_LAYOUT = {"data_format": "channels_last"}  # Else keras.json would choose.
_WITH_BOTTLENECKS = ("resnet50", "resnet101", "resnet152")


def name_of(weights: pretrained.Weights) -> str:
    """Returns which ResNet has weights of these names."""
    blocks = tuple(
        sum(
            name.startswith(f"layer{stage}.") and name.endswith(".conv1.weight") for name in weights
        )
        for stage in range(1, 5)
    )
    bottlenecks = "layer1.0.conv3.weight" in set(weights)
    for name, depths in RESNETS.items():
        if depths == blocks and bottlenecks == (name in _WITH_BOTTLENECKS):
            return name
    raise InputError(
        f"{weights.source} has none of timm's or torchvision's {', '.join(RESNETS)}. Its weights "
        f"have names such as {next(iter(weights), 'none')}."
    )


def classifier(name: str, shape: tuple[int, int, int], classes: int, dropout: float) -> keras.Model:
    """Maps `[B, H, W, C]` images from 0 to 1 to `[B, classes]` logits."""
    with keras.name_scope("backbone"):
        body = backbone(name)
    images = keras.Input(shape)
    colour = images if shape[2] == 3 else keras.layers.Concatenate()([images] * 3)
    features = keras.layers.GlobalAveragePooling2D(**_LAYOUT)(body(colour))
    small = keras.initializers.RandomNormal(stddev=0.01)
    head = keras.layers.Dense(classes, kernel_initializer=small, name="head")
    return keras.Model(images, head(keras.layers.Dropout(dropout)(features)), name="network")


def backbone(name: str, stages: int = 4) -> keras.Model:
    """Maps `[B, H, W, 3]` images from 0 to 1 to the maps of a stage, at a stride of 2^(1 + it)."""
    images = keras.Input((None, None, 3))
    # `Rescaling` would take its axis from keras.json.
    x = keras.layers.Normalization(-1, _IMAGENET_MEAN, _IMAGENET_VARIANCE)(images)
    x = keras.layers.ReLU()(_convolved(x, "conv1", "bn1", 64, 7, 2))
    x = keras.layers.MaxPooling2D(3, 2, **_LAYOUT)(keras.layers.ZeroPadding2D(1, **_LAYOUT)(x))
    for stage, blocks in enumerate(RESNETS[name][:stages], start=1):
        for block in range(blocks):
            stride = 2 if stage > 1 and block == 0 else 1
            x = _block(x, f"layer{stage}_{block}", 32 * 2**stage, stride, name in _WITH_BOTTLENECKS)
    return keras.Model(images, x, name="backbone")


def load(body: keras.Model, weights: pretrained.Weights, name: str) -> None:
    """Gives a backbone of this name its weights. Those of the head and later stages are unused."""
    if (found := name_of(weights)) != name:
        raise InputError(f"{weights.source} is a {found}, and not a {name}.")
    for layer in (layer for layer in body.layers if layer.weights):
        torch_layers.load(layer, weights)
    present = {layer.name.partition("_")[0] for layer in body.layers}
    later = [f"layer{stage}.*" for stage in range(1, 5) if f"layer{stage}" not in present]
    weights.require_all_used(f"a {name}", unneeded=("fc.*", "*.num_batches_tracked", *later))


def frozen(source: str, name: str, stages: int = 4) -> keras.Model:
    """Returns a backbone with the weights of a file or of `hf://OWNER/MODEL`."""
    body = backbone(name, stages)
    load(body, pretrained.read_weights(source), name)
    return body


def _block(
    x: keras.KerasTensor, at: str, width: int, stride: int, bottleneck: bool
) -> keras.KerasTensor:
    plan = [(width, 3, stride), (width, 3, 1)]
    if bottleneck:
        plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
    y = x
    for index, sizes in enumerate(plan, start=1):
        y = y if index == 1 else keras.layers.ReLU()(y)
        y = _convolved(y, f"{at}_conv{index}", f"{at}_bn{index}", *sizes)
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = _convolved(x, f"{at}_downsample_0", f"{at}_downsample_1", y.shape[-1], 1, stride)
    return keras.layers.ReLU()(keras.layers.Add()([x, y]))


def _convolved(
    x: keras.KerasTensor, conv: str, norm: str, filters: int, side: int, stride: int
) -> keras.KerasTensor:
    """With a stride, TensorFlow's `same` would pad one side more than the other."""
    if side > 1 and stride > 1:
        x = keras.layers.ZeroPadding2D(side // 2, **_LAYOUT)(x)
    padding = "same" if stride == 1 else "valid"
    x = keras.layers.Conv2D(filters, side, stride, padding, use_bias=False, name=conv, **_LAYOUT)(x)
    return BatchNorm(epsilon=1e-5, name=norm)(x)
