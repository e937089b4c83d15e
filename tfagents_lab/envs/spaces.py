"""Between Gymnasium's spaces and the flat batches of arrays that networks work on."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.errors import InputError

Arrays = dict[str, np.ndarray]  # A batch of observations: `[B, ...]` for each leaf, by its name.

MASK = "action_mask"
_SMALLEST_GREY_IMAGE = 36


@dataclasses.dataclass(frozen=True)
class Leaf:
    path: tuple[Any, ...]  # The keys and indices that lead to it.
    space: gymnasium.Space
    kind: str  # vector, image, category or mask.
    dtype: str

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.space.shape or ()))

    @functools.cached_property
    def categories(self) -> tuple[np.ndarray, np.ndarray]:
        return _categories(self.space)

    def of(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation

    def stack(self, observations: Sequence[Any]) -> np.ndarray:
        array = np.array(list(map(self.of, observations)), self.dtype)
        if (found := array.shape[1:]) == self.shape:
            return array
        if [n for n in found if n != 1] != [n for n in self.shape if n != 1]:
            name = "/".join(map(str, self.path)) or "observation"
            raise InputError(f"The {name} has shape {found}, but its space has {self.shape}.")
        return array.reshape(len(array), *self.shape)


class Observations:
    """Names the leaves of an observation space by their paths, such as `camera_left`."""

    def __init__(self, space: gymnasium.Space) -> None:
        self.space, found = space, list(_leaves(space, ()))
        names = [re.sub(r"\W", "_", "_".join(map(str, each.path)), flags=re.A) for each in found]
        if len(set(names)) < len(names):
            names = [name if name == MASK else f"{name}_{n}" for n, name in enumerate(names)]
        self.leaves = dict(
            sorted(zip([name or "observation" for name in names], found, strict=True))
        )
        if all(leaf.kind == "mask" for leaf in found):
            raise InputError(f"The observation space {space} holds nothing to observe.")
        self.masked = any(leaf.kind == "mask" for leaf in found)

    @property
    def encoded_space(self) -> gymnasium.Space:
        """What an encoder is given: the leaves but the mask, and a nameless one as it is."""
        seen = {name: leaf.space for name, leaf in self.leaves.items() if leaf.kind != "mask"}
        return seen["observation"] if list(seen) == ["observation"] else spaces.Dict(seen)

    def describe(self) -> dict[str, dict[str, Any]]:
        """Plain data, from which a network is built."""
        described = {}
        for name, leaf in self.leaves.items():
            facts: dict[str, Any] = {"kind": leaf.kind, "shape": leaf.shape, "dtype": leaf.dtype}
            if leaf.kind == "category":
                sizes, starts = leaf.categories
                facts |= {"sizes": sizes.ravel().tolist(), "starts": starts.ravel().tolist()}
            elif isinstance(leaf.space, spaces.Box) and leaf.dtype == "uint8":
                facts["largest"] = max(1, int(leaf.space.high.max()))
            described[name] = facts
        return described

    def stack(self, observations: Sequence[Any]) -> Arrays:
        """New arrays from the observations of single environments."""
        return {name: leaf.stack(observations) for name, leaf in self.leaves.items()}

    def fault(self, arrays: Arrays) -> tuple[int, str] | None:
        """The first row that no network may see, and what it holds."""
        for name, leaf in self.leaves.items():
            if leaf.kind == "category":
                sizes, starts = leaf.categories
                good = (arrays[name] >= starts) & (arrays[name] < starts + sizes)
            elif leaf.dtype == "float32":
                good = np.isfinite(arrays[name])
            else:
                continue
            if np.count_nonzero(good) < good.size:
                kind = "an out-of-range" if leaf.kind == "category" else "a NaN or infinite"
                return int(np.argwhere(~good)[0, 0]), f"{kind} {name}"
        return None

    def copy(self, batch: Any) -> Arrays:
        """New arrays from a vector environment's observation."""
        return {name: np.array(leaf.of(batch), leaf.dtype) for name, leaf in self.leaves.items()}

    def with_rows(self, arrays: Arrays, rows: Sequence[int], observations: Sequence[Any]) -> Arrays:
        """A copy of `arrays` with these observations in these rows."""
        changed = {name: array.copy() for name, array in arrays.items()}
        for name, array in self.stack(observations).items():
            changed[name][rows] = array
        return changed

    def row(self, arrays: Mapping[str, np.ndarray], index: int) -> Any:
        """One observation, as its environment gave it."""
        by_path = {
            leaf.path: arrays[name][index].astype(leaf.space.dtype)
            for name, leaf in self.leaves.items()
        }

        def build(space: gymnasium.Space, path: tuple[Any, ...]) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: build(part, (*path, key)) for key, part in space.spaces.items()}
            if isinstance(space, spaces.Tuple):
                return tuple(build(part, (*path, key)) for key, part in enumerate(space.spaces))
            return by_path[path]

        return build(self.space, ())


class Actions:
    """A policy's actions count from 0, or in a Box, run from -1 to 1 wherever it is bounded."""

    def __init__(self, space: gymnasium.Space) -> None:
        self.space, self._shape = space, space.shape or ()
        self.sizes: tuple[int, ...] = ()  # Of each categorical part.
        self.dimensions = 0  # Of a Box.
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            sizes, self._starts = _categories(space)
            self.sizes = tuple(sizes.ravel().tolist())
        elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            self.dimensions, self._low, self._high = space.low.size, space.low, space.high
            self._centre, self._radius = centre_and_radius(space.low, space.high)
        else:
            raise InputError(
                f"The action space {space} is not supported. Use Discrete, MultiDiscrete, "
                "MultiBinary or a Box of floats, through a gymnasium.ActionWrapper if need be."
                + " For a team of agents, use --trainer=dop."
                * isinstance(space, spaces.Tuple)
            )

    def describe(self) -> dict[str, list[float]]:
        """What gives a policy's outputs their meaning."""
        if self.sizes:
            return {"sizes": list(self.sizes), "starts": self._starts.ravel().tolist()}
        return {"low": self._low.ravel().tolist(), "high": self._high.ravel().tolist()}

    def forbidden(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """`[B]` where a mask allows some actions, but not the policy's."""
        columns = actions.reshape(len(actions), -1) + np.cumsum([0, *self.sizes[:-1]])
        allowed = np.take_along_axis(masks, columns, axis=1).all(axis=1)
        return np.asarray(masks.any(axis=1) & ~allowed)

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        """A batch of legal actions."""
        actions = actions.reshape(len(actions), *self._shape)
        if self.sizes:
            return (actions + self._starts).astype(self.space.dtype)
        scaled = (self._centre + self._radius * actions).astype(self.space.dtype)
        return np.minimum(np.maximum(scaled, self._low), self._high)

    def from_env(self, actions: Sequence[Any]) -> np.ndarray:
        """The inverse of `to_env`. It clips actions outside a Box, and refuses other bad ones."""
        given = np.array(actions, float).reshape(len(actions), *self._shape)
        if not np.isfinite(given).all():
            raise ValueError(f"an action is not finite: {given.tolist()}")
        if self.dimensions:
            offset = np.clip(given, self._low, self._high) - self._centre
            scaled = offset / np.where(self._radius > 0, self._radius, 1)
            return scaled.reshape(len(given), -1).astype(np.float32)
        indices = (given - self._starts).reshape(len(given), -1)
        if (bad := (indices % 1 != 0) | (indices < 0) | (indices >= self.sizes)).any():
            raise ValueError(f"the action {given[bad.any(axis=1)][0]} is not in {self.space}")
        return (indices[:, 0] if len(self.sizes) == 1 else indices).astype(np.int32)


def centre_and_radius(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Some environments write the largest float for "unbounded".
    bounded = (np.abs(low) < 1e30) & (np.abs(high) < 1e30)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return (high + low) / 2, (high - low) / 2


def _categories(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """How many values each part of a discrete space has, and its first."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, int)
    return np.array(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.array(
        space.start
    )


def _leaves(space: gymnasium.Space, path: tuple[Any, ...]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from _leaves(part, (*path, key))
    elif path == (MASK,) and space.shape:
        yield Leaf(path, space, "mask", "bool")
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Leaf(path, space, "category", "int32")
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        shape, in_bytes = space.shape, space.dtype == np.uint8
        grey = in_bytes and len(shape) == 2 and min(shape) >= _SMALLEST_GREY_IMAGE
        kind = "image" if grey or len(shape) in (3, 4) else "vector"
        yield Leaf(path, space, kind, "uint8" if in_bytes else "float32")
    else:
        place = f" at {'/'.join(map(str, path))}" if path else ""
        raise InputError(
            f"The observation space {type(space).__name__}{place} is not supported. Use Box, "
            "Discrete, MultiDiscrete, MultiBinary, Dict or Tuple, or remove it with a wrapper."
        )
