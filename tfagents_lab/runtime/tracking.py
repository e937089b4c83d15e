"""Finds a trainer's layers, optimizers and variables, however it holds them."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import keras

from tfagents_lab.networks.training_mode import seed_states
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater

T = TypeVar("T")
_KINDS = (keras.Layer, keras.Variable, keras.optimizers.Optimizer, Updater, TargetWeights)
_PLAIN = (str, bytes, int, float, type(None))
# Their objects hold none of a trainer's parts, and may lead to much of the process.
_FOREIGN = {"tensorflow", "logging", "threading", "concurrent", "gymnasium", "numpy", "h5py"}


@dataclasses.dataclass(frozen=True)
class Tracked:
    """The parts in a trainer's attributes, and in the containers and plain objects among them.

    Functions and other callables are not looked into.
    """

    found: tuple[Any, ...]

    @classmethod
    def of(cls, trainer: object) -> "Tracked":
        return cls(tuple(_walk(vars(trainer).values(), seen={id(trainer)})))

    def all(self, kind: type[T]) -> list[T]:
        return [part for part in self.found if isinstance(part, kind)]

    @property
    def weights(self) -> list[keras.Variable]:
        """The layers' weights, and the variables that belong to no layer."""
        layers = self.all(keras.Layer)
        return [*(w for layer in layers for w in layer.weights), *self.all(keras.Variable)]

    @property
    def learning_state(self) -> list[keras.Variable]:
        """The optimizers' slots and counters, and the target networks' copies."""
        kinds = (Updater, TargetWeights, keras.optimizers.Optimizer)
        return [v for part in self.found if isinstance(part, kinds) for v in part.variables]

    @property
    def seed_states(self) -> list[keras.Variable]:
        return [state for layer in self.all(keras.Layer) for state in seed_states(layer)]


def _walk(values: Iterable[Any], seen: set[int]) -> Iterator[Any]:
    waiting = list(values)[::-1]
    while waiting:
        value = waiting.pop()
        if isinstance(value, _PLAIN) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, _KINDS):
            yield value
        elif isinstance(value, list | tuple | set | frozenset):
            waiting += list(value)[::-1]
        elif not callable(value) and type(value).__module__.partition(".")[0] not in _FOREIGN:
            inner = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            waiting += list(inner.values())[::-1]
