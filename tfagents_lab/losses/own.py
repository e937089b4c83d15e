"""A user's loss and metrics, as `Model.compile` takes them, and checks that they fit the data."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.config import imports, values
from tfagents_lab.config.trainers.supervised import by_output
from tfagents_lab.errors import InputError

_TAKE_LABELS = ("sparse", "ctc", "circle")  # Their targets are not shaped like the outputs.
_ACCURACY = ("accuracy", "acc", "crossentropy", "ce")  # `compile` resolves these by the shapes.


def compile_arguments(texts: Mapping[str, str], objects: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `loss`, `loss_weights` and `metrics`, from their flags' texts or else as objects."""
    readers: dict[str, Callable[[str], Any]] = {
        "loss": lambda name: _named("loss", name, keras.losses.get),
        "metrics": lambda name: _named("metrics", name, keras.metrics.get),
        "loss_weights": values.parse_number,
    }
    found: dict[str, Any] = {}
    for flag, read in readers.items():
        if texts[flag] == imports.FROM_PYTHON:
            found[flag] = imports.user_object(flag, texts[flag], objects[flag])
        elif texts[flag]:
            found[flag] = _nest([(output, read(name)) for output, name in by_output(texts[flag])])
    if "metrics" in found and not tf.nest.is_nested(found["metrics"]):
        found["metrics"] = [found["metrics"]]
    return found


def describe(nest: Any) -> str:
    """Returns a text for losses or their weights that is the same in every process."""

    def plain(leaf: Any) -> Any:
        if isinstance(leaf, keras.losses.Loss):
            config = leaf.get_config().items()
            kept = {k: v for k, v in config if k != "name" and isinstance(v, str | float | int)}
            return [type(leaf).__name__, kept]
        return getattr(leaf, "__name__", type(leaf).__name__)

    return json.dumps(nest, default=plain, sort_keys=True)


def check_targets(model: keras.Model, targets: Any, outputs: Any) -> None:
    """Refuses what Keras's own losses would take in silence, and learn nothing from."""
    for name, loss, target, output in _by_output(model, targets, outputs):
        loss = keras.losses.get(loss)
        if not loss.__module__.startswith("keras."):
            continue
        kind = getattr(loss, "__name__", type(loss).__name__)
        if type(loss).__name__ == "LossFunctionWrapper" or not tf.is_tensor(target):
            continue
        takes_labels = any(word in kind.lower() for word in _TAKE_LABELS)
        if not takes_labels and _trimmed(target.shape) != _trimmed(output.shape):
            raise InputError(
                f"{kind} needs targets shaped like the model's {name}, {list(output.shape)}, but "
                f"they are {list(target.shape)}. For class numbers, use "
                "sparse_categorical_crossentropy."
            )
        from_logits = getattr(loss, "from_logits", False)
        is_outside = np.any((output < 0) | (output > 1)) if output.dtype.is_floating else False
        if "crossentropy" in kind.lower() and not from_logits and is_outside:
            raise InputError(
                f"{kind} takes probabilities, but the model's {name} is not between 0 and 1. End "
                "it in a softmax or a sigmoid, or give a loss object with from_logits=True."
            )


def _named(flag: str, name: str, get: Callable[[str], Any]) -> Any:
    if ":" in name:
        found = imports.resolve(flag, name)
        return found() if isinstance(found, type) else found
    try:
        if name.lower() not in _ACCURACY:
            get(name)
    except (ValueError, TypeError):
        raise InputError(
            f"--{flag}: Keras has none named {name}. Give one of its names, or module:name."
        ) from None
    return name


def _nest(pairs: list[tuple[str, Any]]) -> Any:
    """Returns a list, or if outputs are named, a dictionary. A lone item stands for itself."""
    groups: dict[str, list[Any]] = {}
    for output, value in pairs:
        groups.setdefault(output, []).append(value)
    named = {output: each[0] if len(each) == 1 else each for output, each in groups.items()}
    return named.get("", named)


def _by_output(model: keras.Model, targets: Any, outputs: Any) -> Iterator[tuple[Any, ...]]:
    """Yields the name, loss, target and value of each output that plainly has its own loss."""
    if isinstance(outputs, Mapping):
        named = dict(outputs)
    else:
        each = list(outputs) if isinstance(outputs, tuple | list) else [outputs]
        named = dict(
            zip(getattr(model, "output_names", None) or range(len(each)), each, strict=False)
        )

    def own(nest: Any, index: int, name: Any) -> Any:
        if isinstance(nest, Mapping):
            return nest.get(name)
        if isinstance(nest, tuple | list):
            return (
                nest[index]
                if len(nest) == len(named) and not isinstance(outputs, Mapping)
                else None
            )
        return nest

    for index, (name, output) in enumerate(named.items()):
        loss, target = own(model.loss, index, name), own(targets, index, name)
        if loss is not None and not tf.nest.is_nested(loss) and tf.is_tensor(output):
            yield f"output {name}" if len(named) > 1 else "output", loss, target, output


def _trimmed(shape: tf.TensorShape) -> list[int]:
    """Returns the shape without a last axis of 1, which Keras adds or drops as needed."""
    return list(shape[:-1] if len(shape) > 1 and shape[-1] == 1 else shape)
