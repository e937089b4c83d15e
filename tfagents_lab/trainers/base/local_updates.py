"""Several updates in one compiled call, which a worker takes on a copy of weights and optimizer.

A call from Python costs more than a small update does. The worker's copy is its own, so it still
writes to nothing shared, and `learn` adds its change to the weights (Dean et al., 2012).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfagents_lab.networks.moments import Moments
from tfagents_lab.optim.updater import Updater
from tfagents_lab.plumbing import nests
from tfagents_lab.trainers.base.acting import Gradient, WorkerState

_SEED_GAP = 2**10  # Between two updates' seeds. No rollout takes as many draws from one.

# From the acting weights, a state, a seed and an entropy weight to the next state, a gradient,
# the table of ended episodes and a vector of figures.
Cycle = Callable[..., tuple[WorkerState, Gradient, tf.Tensor, tf.Tensor]]


class Change(NamedTuple):
    weights: list[tf.Tensor]  # By how much each trained weight has moved.
    slots: list[tf.Tensor]  # The optimizer's variables at the end.
    moments: dict[str, Moments]  # Those of each rollout, along a first axis.


class LocalUpdates:
    """One worker's copy of the trained weights and their optimizer."""

    def __init__(
        self, updater: Updater, acting: Sequence[keras.Variable], cycle: Cycle, count: int
    ) -> None:
        places = {id(weight): place for place, weight in enumerate(acting)}
        self._places = [places[id(weight)] for weight in updater.weights]
        self._local = updater.fork()
        self._cycle = cycle
        self._count = count

    def take(
        self,
        weights: list[tf.Tensor],
        slots: list[tf.Tensor],
        state: WorkerState,
        seed: tf.Tensor,
        coefficients: tf.Tensor,
    ) -> tuple[WorkerState, Change, tf.Tensor, tf.Tensor]:
        """Returns what `cycle` does, but with a `Change`, and with sums over the updates."""
        rate, entropy_weight = tf.unstack(coefficients)
        local = self._local
        first = [weights[place] for place in self._places]
        for variable, value in zip([*local.weights, *local.variables], first + slots, strict=True):
            variable.assign(value)

        def update(state: WorkerState, offset: tf.Tensor) -> tuple[WorkerState, Any]:
            present = list(weights)
            for place, weight in zip(self._places, local.weights, strict=True):
                present[place] = tf.convert_to_tensor(weight)
            state, gradient, *totals = self._cycle(present, state, seed + offset, entropy_weight)
            local.apply_finite(gradient.gradients, gradient.norm, rate)
            return state, (gradient.moments, *totals)

        offsets = tf.constant([[_SEED_GAP * number, 0] for number in range(self._count)], tf.int64)
        state, (moments, tables, figures) = nests.scan(update, state, offsets)
        pairs = zip(local.weights, first, strict=True)
        moves = [weight - _constrained(weight, before) for weight, before in pairs]
        change = Change(moves, list(map(tf.convert_to_tensor, local.variables)), moments)
        return state, change, tf.reduce_sum(tables, axis=0), tf.reduce_sum(figures, axis=0)


def _constrained(weight: keras.Variable, value: tf.Tensor) -> tf.Tensor:
    """A first value may break its constraint. Mending it is no move, as each worker would."""
    return weight.constraint(value) if weight.constraint else value


def apply(change: Change, updater: Updater) -> None:
    """Moves the weights. Of several workers' optimizer slots, the latest to come in stand."""
    for weight, move in zip(updater.weights, change.weights, strict=True):
        if weight.constraint:  # Two workers' moves may together break it.
            weight.assign(weight.constraint(weight.constraint(weight) + move))
        else:
            weight.assign_add(move)
    for variable, value in zip(updater.variables, change.slots, strict=True):
        variable.assign(value)
