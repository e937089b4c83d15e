"""Runs a user's layers as `Model.fit` does, but without changing any variable.

Workers take gradients side by side, so a pass may write to nothing shared. Its dropout masks are a
function of a seed, and it hands back batch norm's new statistics for `learn` to assign.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.plumbing import nests
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.plumbing.private import sublayers

Statistics = dict[str, tf.Tensor]  # The values of the weights that a pass moves, by their paths.
_CURRENT = contextvars.ContextVar["TrainingPass | None"]("training_pass", default=None)


class TrainingPass:
    """One forward pass in training mode. Its randomness depends on `seed` and `indices` alone."""

    def __init__(self, statistics: Mapping[str, tf.Tensor], seed: tf.Tensor, *indices: Any) -> None:
        self.statistics = dict(statistics)
        self._seed = seed
        self._indices = indices
        self._calls = 0
        self._losses: list[tf.Tensor] = []

    @property
    def loss(self) -> tf.Tensor | None:
        """The regularisers and added losses, as a mean over the calls. None if there are none."""
        return tf.add_n(self._losses) / self._calls if self._losses else None

    @contextlib.contextmanager
    def entered(self) -> Iterator["TrainingPass"]:
        before = _CURRENT.set(self)
        try:
            yield self
        finally:
            _CURRENT.reset(before)

    def call(self, layer: keras.Layer, inputs: Any) -> Any:
        self._calls += 1
        # The weights are read here, so that an outer scope's stand-ins count in the inner one too.
        values = [
            (weight, self.statistics.get(weight.path, tf.convert_to_tensor(weight)))
            for weight in layer.weights
        ]
        for number, state in enumerate(seed_states(layer)):
            key = self._key(self._calls, number)
            values.append((state, tf.cast(key % 2**30, state.dtype)))
        with keras.StatelessScope(values, collect_losses=True) as scope:
            before = [(each, scope.get_current_value(each)) for each in layer.non_trainable_weights]
            outputs = layer(inputs, training=True)
            penalties = [w.regularizer(w) for w in layer.trainable_weights if w.regularizer]
        for weight, value in before:
            if (after := scope.get_current_value(weight)) is not value:
                self.statistics[weight.path] = tf.stop_gradient(after)
        self._losses += [tf.reduce_sum(tf.cast(x, tf.float32)) for x in (*scope.losses, *penalties)]
        return outputs

    def scan(self, step: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> tuple[Any, Any]:
        """Runs `nests.scan` with a pass of its own for each time step."""
        self._calls += 1
        has_losses = []

        def one(state: tuple[Any, Statistics], now: tuple[Any, tf.Tensor]) -> tuple[Any, Any]:
            inner = TrainingPass(state[1], self._seed, *self._indices, self._calls, now[1])
            with inner.entered():
                following, output = step(state[0], now[0])
            has_losses.append((loss := inner.loss) is not None)
            return (following, inner.statistics), (output, tf.zeros([]) if loss is None else loss)

        times = tf.range(tf.shape(tf.nest.flatten(inputs)[0])[0])
        (carry, self.statistics), (outputs, losses) = nests.scan(
            one, (carry, self.statistics), (inputs, times)
        )
        if any(has_losses):
            self._losses.append(tf.reduce_mean(losses))
        return carry, outputs

    def _key(self, *more: int) -> tf.Tensor:
        key = self._seed
        for index in (*self._indices, *more):
            key = tf.random.fold_in(key, tf.cast(index, key.dtype))
        return key


class TrainingMode:
    """What training mode changes in a network, as found by tracing it in both modes.

    `statistics` are the weights that a pass moves. `differs` says whether any op is another.
    """

    def __init__(self, network: keras.Model, example: Any) -> None:
        self.statistics: list[keras.Variable] = []
        self.differs = False
        if not getattr(network, "has_user_layers", False):
            return
        moved: set[str] = set()

        def forward(inputs: Any, training: bool) -> Any:
            if not training:
                return network(inputs)
            with TrainingPass({}, tf.zeros([2], tf.int64)).entered() as probe:
                outputs = network(inputs)
            moved.update(probe.statistics)
            return outputs

        traced = tf.function(forward, autograph=False)
        inference, training = (
            _ops_behind(traced.get_concrete_function(example, mode)) for mode in (False, True)
        )
        self.statistics = [weight for weight in network.weights if weight.path in moved]
        self.differs = inference != training

    def begin(self, seed: tf.Tensor, *indices: Any) -> TrainingPass:
        """Returns a pass that starts from the present statistics."""
        present = {weight.path: tf.convert_to_tensor(weight) for weight in self.statistics}
        return TrainingPass(present, seed, *indices)

    def assign(self, statistics: Mapping[str, tf.Tensor], peers: Peers) -> None:
        """Keeps the statistics of a pass, or on a cluster, the mean of all processes' passes."""
        keep_statistics(self.statistics, statistics, peers)


def keep_statistics(
    weights: Sequence[keras.Variable], statistics: Mapping[str, tf.Tensor], peers: Peers
) -> None:
    """Gives each weight the mean of its statistic over the processes."""
    means = peers.mean([statistics[weight.path] for weight in weights])
    for weight, mean in zip(weights, means, strict=True):
        weight.assign(mean)


def call(layer: keras.Layer, inputs: Any) -> Any:
    """Calls a user's layer: in training mode inside a `TrainingPass`, and else in inference."""
    current = _CURRENT.get()
    try:
        return current.call(layer, inputs) if current else _infer(layer, inputs)
    finally:
        for cell in sublayers(layer):  # A cell outside a `keras.layers.RNN` would keep its masks.
            if hasattr(cell, "reset_recurrent_dropout_mask"):
                cell.reset_dropout_mask()
                cell.reset_recurrent_dropout_mask()


def scan(step: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> tuple[Any, Any]:
    """Runs `nests.scan` for a step that may `call` a user's layer."""
    current = _CURRENT.get()
    return (current.scan if current else nests.scan)(step, carry, inputs)


def seed_states(layer: keras.Layer) -> list[keras.Variable]:
    """Returns the states of its seed generators, which are the variables that are no weights."""
    weights = set(map(id, layer.weights))
    return [variable for variable in layer.variables if id(variable) not in weights]


def _infer(layer: keras.Layer, inputs: Any) -> Any:
    """Keras's recurrent layers draw a seed even in inference. That draw stays inside this call."""
    if not seed_states(layer):
        return layer(inputs, training=False)
    with keras.StatelessScope([(each, tf.convert_to_tensor(each)) for each in layer.variables]):
        return layer(inputs, training=False)


def _ops_behind(function: Any) -> list[str]:
    """Returns the types of the ops that compute the function's outputs, but for mere copies."""
    waiting = [output.op for output in function.outputs]
    seen = set(waiting)
    while waiting:
        sources = {tensor.op for tensor in waiting.pop().inputs} - seen
        seen |= sources
        waiting += sources
    plain = ("Identity", "ReadVariableOp", "Placeholder", "Const")
    return sorted(op.type for op in seen if op.type not in plain)
