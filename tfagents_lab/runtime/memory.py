"""Refuses settings that need more memory than there is, before the system ends the process.

The estimates leave out whatever cannot be told at the start, so as not to refuse a run that fits.
They are of the host's memory: a GPU that runs out raises an error of its own.
"""

import contextlib
import contextvars
import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater
from tfagents_lab.plumbing.private import sublayers
from tfagents_lab.runtime import devices
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.snapshot import flatten_states

_SMALLER_NETWORK = "Give a smaller network: fewer or narrower layers."
_WORTH_A_CHECK = 2**20  # In bytes.
_SLOW_TO_FACTORISE = 2**23  # In numbers. An orthogonal matrix of more takes many seconds.
_BYTES_BESIDE_INPUTS = 32  # Of each step that is held: its action, reward, value and so on.
_LAYER_OPS = ("MatMul", "BatchMatMul", "Conv", "DepthwiseConv", "Einsum")


class Tally:
    """Counts the Keras variables that are made while a trainer is built."""

    def __init__(self) -> None:
        self._bytes = 0
        self._postponed: list[tuple[keras.Variable, keras.Initializer]] = []

    def admit(self, variable: keras.Variable, initializer: Any, shape: Any, dtype: Any) -> Any:
        """Raises unless there is room for a new variable. Returns the initializer to make it with.

        A slow initializer is put off, so that a refusal of a later variable comes at once.
        """
        numbers = math.prod(side or 1 for side in _shape(initializer, shape))
        size = numbers * _item_size(dtype)
        before = self._bytes
        self._bytes += size
        if size >= _WORTH_A_CHECK:
            # A checkpoint is read beside the variables, and an initializer makes copies.
            needed = self._bytes + max(self._bytes, 2 * size)
            _require("The network's weights", needed, _SMALLER_NETWORK, held=before)
        if numbers > _SLOW_TO_FACTORISE and isinstance(initializer, keras.initializers.Orthogonal):
            self._postponed.append((variable, initializer))
            return "zeros"
        return initializer

    def initialize_postponed(self, trainer: Trainer) -> None:
        """Runs the slow initializers, unless the trainer has since assigned other values."""
        for variable, initializer in self._postponed:
            if not tf.math.count_nonzero(variable.value):
                variable.assign(initializer(variable.shape, dtype=variable.dtype))
        for target in trainer.tracked.all(TargetWeights) if self._postponed else ():
            target.catch_up()


_TALLY = contextvars.ContextVar[Tally | None]("tally", default=None)


@contextlib.contextmanager
def counting_variables() -> Iterator[Tally]:
    """Checks each Keras variable that this thread makes, before any memory is taken for it."""
    _watch_variables()
    before = _TALLY.set(tally := Tally())
    try:
        yield tally
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise InputError(f"The trainer does not fit in memory. {_SMALLER_NETWORK}") from error
    finally:
        _TALLY.reset(before)


def require_room_to_learn(trainer: Trainer) -> None:
    """Raises unless gradients fit beside the variables, which must already exist."""
    held = _bytes(trainer.variables())
    needed = held + _gradient_bytes(trainer)
    what = "The network's weights, their optimizer and their gradients"
    _require(what, needed, _SMALLER_NETWORK, held)


def require_room_for_updates(trainer: Trainer, graph: tf.Graph) -> None:
    """Raises unless the rows of an update fit. `graph` is the network's on `example_inputs`."""
    size = trainer.settings.footprint
    inputs = flatten_states([trainer.example_inputs()])
    observed = [leaf for path, leaf in inputs.items() if "memory" not in path and leaf is not None]
    if not observed or not (example_rows := _rows(observed[0])):
        return
    outputs = [
        _bytes(op.outputs) for op in graph.get_operations() if op.type.startswith(_LAYER_OPS)
    ]
    # The gradient needs every layer's output, unless some layers are frozen.
    frozen = getattr(trainer.settings, "train_only", ()) or any(
        not layer.trainable for layer in sublayers(trainer.network)
    )
    activations = max(outputs, default=0) + (0 if frozen else sum(outputs))
    rows_held = max(size.rows_held, size.rows)
    needed = rows_held * (_bytes(observed) // example_rows + _BYTES_BESIDE_INPUTS)
    needed += size.rows * activations // example_rows
    what = f"The {rows_held:,} rows of an update"
    _require(what, needed, f"Lower {size.flags}, or give smaller inputs or a smaller network.")


def _gradient_bytes(trainer: Trainer) -> int:
    """Returns the size of the gradients that are held at once, and of an update's two copies."""
    learnt = _bytes(weight for each in trainer.tracked.all(Updater) for weight in each.weights)
    return learnt * (trainer.settings.footprint.gradients + 2)


def _require(what: str, needed: int, advice: str, held: int = 0) -> None:
    """Raises unless `needed` bytes fit, of which the process has taken `held` already."""
    if not all(device.startswith("/CPU") for device in devices.IN_USE.get()):
        return
    if needed > (room := devices.free_memory() + held):
        raise InputError(
            f"{what} need at least {needed / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB are "
            f"left of this process's {devices.usable_memory() / 1e9:,.1f} GB. {advice}"
        )


@functools.cache
def _watch_variables() -> None:
    """Wraps the constructor once. Keras has no hook that is told a shape before it allocates."""
    make = keras.Variable.__init__

    @functools.wraps(make)
    def counted(
        self: Any, initializer: Any, shape: Any = None, dtype: Any = None, *more: Any, **named: Any
    ) -> None:
        if tally := _TALLY.get():
            initializer = tally.admit(self, initializer, shape, dtype)
        make(self, initializer, shape, dtype, *more, **named)

    keras.Variable.__init__ = counted


def _shape(initializer: Any, shape: Any) -> Iterable[int | None]:
    return getattr(initializer, "shape", ()) if shape is None else shape


def _item_size(dtype: Any) -> int:
    return tf.as_dtype(keras.backend.standardize_dtype(dtype)).size


def _rows(tensor: Any) -> int:
    return tensor.shape[0] if len(tensor.shape) else 0


def _bytes(tensors: Iterable[Any]) -> int:
    """Returns their size, counting each once, and a side that is not known as 1."""
    distinct = {id(tensor): tensor for tensor in tensors}.values()
    return sum(
        math.prod(side or 1 for side in tf.TensorShape(each.shape) or ()) * _item_size(each.dtype)
        for each in distinct
    )
