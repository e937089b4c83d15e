"""The weights of PyTorch's modules, in the order and layout of the Keras layers that match them."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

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
_ELEMENTWISE = (_layers.Dropout, _layers.Activation, _layers.ReLU, _layers.LeakyReLU)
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
    """Returns, by the paths of the variables, the arrays of each layer that has a module's name."""
    layers = [layer for network in networks for layer in private.sublayers(network)]
    named = [layer for layer in layers if layer.weights and weights.of_module(layer.name)]
    channels = _flattened_channels(layers) if named else {}
    found: dict[str, np.ndarray] = {}
    for layer in named:
        arrays = converted(layer, weights, layer.name)
        if layer in channels and arrays[0].shape == tuple(layer.kernel.shape):
            arrays[0] = after_flatten(arrays[0], channels[layer])
        found |= {weight.path: array for weight, array in zip(layer.weights, arrays, strict=True)}
    return found


def converted(layer: keras.Layer, weights: pretrained.Weights, module: str) -> list[np.ndarray]:
    """Returns a module's arrays as the layer's `weights` have them. Dots may be underscores."""
    theirs = weights.of_module(module)
    try:
        arrays = _converted(layer, theirs)
    except KeyError as error:
        raise InputError(f"{weights.source} lacks the {error.args[0]} of {module}.") from None
    except InputError:
        raise
    except ValueError:  # An array has too few axes.
        raise InputError(f"{weights.source}: {module} is no {type(layer).__name__}.") from None
    if left := theirs.left_over(["num_batches_tracked"]):
        raise InputError(f"{weights.source}: the layer {layer.name} has no place for {left[0]}.")
    return arrays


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


def _flattened_channels(layers: Sequence[keras.Layer]) -> dict[keras.Layer, int]:
    """Returns the `Dense` layers that read flattened maps, each with the maps' channels.

    It refuses flattened maps that any other layer reads, or whose readers cannot be told.
    """
    sources: dict[keras.Layer, list[Any]] = {}
    makers: dict[int, keras.Layer] = {}
    for layer in layers:
        with contextlib.suppress(AttributeError, ValueError):  # It is in no functional graph.
            if not isinstance(layer, keras.Model | _layers.InputLayer):
                sources[layer] = keras.tree.flatten(layer.input)
                makers |= {id(each): layer for each in keras.tree.flatten(layer.output)}

    def before(layer: keras.Layer | None) -> keras.Layer | None:
        return makers.get(id(sources[layer][0])) if layer in sources else None

    def readers(layer: keras.Layer) -> Iterator[keras.Layer]:
        for reader, inputs in sources.items():
            if any(makers.get(id(each)) is layer for each in inputs):
                yield from readers(reader) if isinstance(reader, _ELEMENTWISE) else [reader]

    channels: dict[keras.Layer, int] = {}
    for flatten in (layer for layer in layers if isinstance(layer, _layers.Flatten)):
        shape = (flatten.get_build_config() or {}).get("input_shape", ())
        maker = before(flatten)
        while maker is not None and (not maker.weights or isinstance(maker, _NORMS)):
            maker = before(maker)
        are_maps = len(shape) > 3 or (len(shape) == 3 and isinstance(maker, _CONVOLUTIONS))
        if not are_maps or 1 in (shape[-1], math.prod(shape[1:-1])):
            continue
        found = list(readers(flatten))
        if not found or not all(isinstance(reader, _layers.Dense) for reader in found):
            raise InputError(
                f"PyTorch flattens maps in another order than {flatten.name}. To have that mended, "
                "let only Dense layers read it, in a Sequential or functional model. Or else move "
                "the channels first, and use Reshape in its place."
            )
        channels |= dict.fromkeys(found, shape[-1])
    return channels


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
    return [kernel, theirs["bias"]] if layer.use_bias else [kernel]


def _recurrent(cell: keras.Layer, theirs: Arrays) -> list[np.ndarray]:
    """Takes those of a cell, or of a recurrent module's first layer."""
    if not getattr(cell, "reset_after", True):
        raise InputError("PyTorch's GRU is Keras's with reset_after=True.")
    end = "" if "weight_ih" in set(theirs) else "_l0"
    kernels = [theirs[f"weight_{side}{end}"].T for side in ("ih", "hh")]
    biases = [theirs[f"bias_{side}{end}"] for side in ("ih", "hh") if cell.use_bias]
    if isinstance(cell, _layers.LSTMCell):  # Both order the gates alike.
        return [*kernels, biases[0] + biases[1]] if biases else kernels

    def swapped(array: np.ndarray) -> np.ndarray:
        reset, update, new = np.split(array, 3, axis=-1)
        return np.concatenate([update, reset, new], axis=-1)

    return [swapped(each) for each in ([*kernels, np.stack(biases)] if biases else kernels)]
