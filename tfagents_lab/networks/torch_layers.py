"""The weights of PyTorch's modules, in the order and layout of the Keras layers that match them."""

import math
from collections.abc import Iterable, Mapping, Sequence

import keras
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained
from tfagents_lab.plumbing import private

Arrays = Mapping[str, np.ndarray]

_layers = keras.layers
_TRANSPOSED = (_layers.Conv1DTranspose, _layers.Conv2DTranspose, _layers.Conv3DTranspose)
_CONVOLUTIONS = (_layers.Conv1D, _layers.Conv2D, _layers.Conv3D, *_TRANSPOSED)
_NORMS = (_layers.BatchNormalization, _layers.LayerNormalization, _layers.GroupNormalization)
_THEIR_NAMES = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def load(layer: keras.Layer, weights: pretrained.Weights) -> None:
    """Gives a layer the weights of the module of its name."""
    arrays = converted(layer, weights, layer.name)
    require_fit(layer, arrays, f"{weights.source}: {layer.name}")
    layer.set_weights(arrays)


def by_name(networks: Iterable[keras.Layer], weights: pretrained.Weights) -> dict[str, np.ndarray]:
    """Returns, by the paths of the variables, the arrays of each layer that has a module's name.

    A `Dense` layer that is as wide as a `Flatten` of maps is taken to read that.
    """
    layers = [layer for network in networks for layer in private.sublayers(network)]
    flattened = (each.get_build_config() for each in layers if isinstance(each, _layers.Flatten))
    shapes = [config["input_shape"] for config in flattened if config]
    channels = {math.prod(shape[1:]): shape[-1] for shape in shapes if None not in shape[1:]}
    found: dict[str, np.ndarray] = {}
    for layer in layers:
        if layer.weights and weights.of_module(layer.name):
            arrays = converted(layer, weights, layer.name)
            if isinstance(layer, _layers.Dense) and len(arrays[0]) in channels:
                arrays[0] = after_flatten(arrays[0], channels[len(arrays[0])])
            found |= {w.path: array for w, array in zip(layer.weights, arrays, strict=True)}
    return found


def converted(layer: keras.Layer, weights: pretrained.Weights, module: str) -> list[np.ndarray]:
    """Returns a module's arrays as the layer's `weights` have them. Dots may be underscores."""
    try:
        return _converted(layer, weights.of_module(module))
    except KeyError as error:
        raise InputError(f"{weights.source} lacks the {error.args[0]} of {module}.") from None
    except ValueError:  # An array has too few axes.
        raise InputError(f"{weights.source}: {module} is no {type(layer).__name__}.") from None


def after_flatten(kernel: np.ndarray, channels: int) -> np.ndarray:
    """Reorders a dense kernel's rows: PyTorch flattens channel by channel, Keras place by place."""
    return kernel.reshape(channels, -1, kernel.shape[1]).swapaxes(0, 1).reshape(kernel.shape)


def require_fit(layer: keras.Layer, arrays: Sequence[np.ndarray], origin: str) -> None:
    for array, weight in zip(arrays, layer.weights, strict=True):
        if array.shape != tuple(weight.shape):
            raise InputError(
                f"{origin} would give {weight.path} the shape {array.shape}, but it has "
                f"{tuple(weight.shape)}."
            )


def _converted(layer: keras.Layer, theirs: Arrays) -> list[np.ndarray]:
    cell = getattr(layer, "cell", layer)
    if isinstance(cell, _layers.LSTMCell | _layers.GRUCell):
        return _recurrent(cell, theirs)
    if isinstance(layer, _NORMS):
        return [theirs[_THEIR_NAMES[weight.name]] for weight in layer.weights]
    weight = theirs["weight"]
    if isinstance(layer, _layers.Embedding):
        return [weight]
    if isinstance(layer, _layers.Dense):
        kernel = weight.T
    elif isinstance(layer, _layers.DepthwiseConv2D):
        kernel = weight.transpose(2, 3, 0, 1).reshape(*weight.shape[2:], -1, layer.depth_multiplier)
    elif isinstance(layer, _CONVOLUTIONS):
        kernel = np.moveaxis(weight, (1, 0), (-2, -1))
    else:
        raise InputError(f"PyTorch's weights cannot be loaded into a {type(layer).__name__}.")
    if "bias" in theirs and not layer.use_bias:
        raise InputError(f"{layer.name} has no bias, and PyTorch's module of that name has one.")
    return [kernel, theirs["bias"]] if layer.use_bias else [kernel]


def _recurrent(cell: keras.Layer, theirs: Arrays) -> list[np.ndarray]:
    """Takes those of a cell, or of a recurrent module's first layer."""
    end = "" if "weight_ih" in set(theirs) else "_l0"
    kernels = [theirs[f"weight_{side}{end}"].T for side in ("ih", "hh")]
    biases = [theirs[f"bias_{side}{end}"] for side in ("ih", "hh") if cell.use_bias]
    if isinstance(cell, _layers.LSTMCell):  # Both order the gates alike.
        return [*kernels, biases[0] + biases[1]] if biases else kernels

    def swapped(array: np.ndarray) -> np.ndarray:
        reset, update, new = np.split(array, 3, axis=-1)
        return np.concatenate([update, reset, new], axis=-1)

    return [swapped(each) for each in ([*kernels, np.stack(biases)] if biases else kernels)]
