"""The lines with which a run says where its network's parameters are."""

import math
from collections import defaultdict
from collections.abc import Sequence

import keras

_MOST_LINES = 12


def lines(weights: Sequence[keras.Variable]) -> list[str]:
    """Returns a line for each layer, or in a deep network, for each group of layers."""
    paths = [weight.path.split("/")[:-1] or [weight.path] for weight in weights]
    groups: dict[str, list[keras.Variable]] = {}
    for depth in range(1, max(map(len, paths), default=0) + 1):
        finer = defaultdict(list)
        for path, weight in zip(paths, weights, strict=True):
            finer["/".join(path[:depth])].append(weight)
        if len(finer) > _MOST_LINES and len(groups) > 1:
            break
        groups = finer
    rows = [(name, _shape(own), size(own)) for name, own in groups.items()]
    if len(rows) > _MOST_LINES:
        rest = rows[_MOST_LINES - 2 : -1]
        rows[_MOST_LINES - 2 : -1] = [(f"{len(rest)} more", "", sum(row[2] for row in rest))]
    name_width, shape_width = (max((len(str(row[n])) for row in rows), default=0) for n in (0, 1))
    return [f"{name:{name_width}}  {shape:{shape_width}}  {n:>11,}" for name, shape, n in rows]


def size(weights: Sequence[keras.Variable]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def _shape(weights: Sequence[keras.Variable]) -> str:
    """Returns the shape of a layer's kernel, if it has just one."""
    kernels = [weight.shape for weight in weights if len(weight.shape) > 1]
    return " x ".join(map(str, kernels[0])) if len(kernels) == 1 else ""
