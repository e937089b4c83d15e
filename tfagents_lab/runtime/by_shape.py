"""A compiled function of batches whose shapes vary, as a user's do."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfagents_lab.runtime.compiled import Compiled

_MOST_TRACES = 16  # After these, one trace serves all further numbers of rows.


class CompiledByShape:
    """Traces `function` once for each number of rows, and for each set of axes that vary.

    Layers thus see every size that the data keeps to, as they do under `Model.fit`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._first: list[tuple[int, ...]] = []
        self._traces: dict[tuple[Any, ...], Compiled] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self._fitting(arguments)(*arguments)

    def trace(self, *arguments: Any) -> None:
        self._fitting(arguments).trace(*arguments)

    def _fitting(self, arguments: tuple[Any, ...]) -> Compiled:
        shapes = [tuple(leaf.shape) for leaf in tf.nest.flatten(arguments)]
        self._first = self._first or shapes
        known = tuple(map(_known, shapes, self._first))
        if known not in self._traces and len(self._traces) >= _MOST_TRACES:
            pairs = zip(known, self._first, strict=True)
            known = tuple(x if x[:1] == first[:1] else (None, *x[1:]) for x, first in pairs)
        if known not in self._traces:
            self._traces[known] = self._compile(known)
        return self._traces[known]

    def _compile(self, shapes: tuple[Any, ...]) -> Compiled:
        def shaped(*arguments: Any) -> Any:
            leaves = list(map(tf.ensure_shape, tf.nest.flatten(arguments), shapes))
            return self._function(*tf.nest.pack_sequence_as(arguments, leaves))

        return Compiled(shaped, any_shape=True)


def _known(shape: tuple[int, ...], first: tuple[int, ...]) -> tuple[int | None, ...]:
    """Returns the shape with None for each axis after the rows that is not as it first was."""
    if len(shape) != len(first):
        return shape
    return (*shape[:1], *(n if n == m else None for n, m in zip(shape[1:], first[1:], strict=True)))
