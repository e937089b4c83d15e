"""Between Gymnasium's spaces and the flat batches of arrays that networks work on."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs import bounds
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError

Arrays = dict[str, np.ndarray]  # A batch of observations: `[B, ...]` for each leaf, by its name.

MASK = "action_mask"
LATEST = 3  # Of `--preprocessing_version`. A stored run keeps the one that it was trained with.
_SMALLEST_GREY_IMAGE = 36


@dataclasses.dataclass(frozen=True)
class Leaf:
    """One array of an observation, and the type in which a network is given it."""

    path: tuple[Any, ...]  # The keys and indices that lead to it.
    space: gymnasium.Space
    kind: str  # vector, image, category, grid, text or mask.
    dtype: str
    version: int
    vocabulary: Vocabulary = Vocabulary()  # noqa: RUF009 (it is frozen)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        if self.kind == "text":
            return (self.vocabulary.length,)
        return tuple(map(int, self.space.shape or ()))

    @property
    def has_codes(self) -> bool:
        return self.kind in ("category", "grid")

    @functools.cached_property
    def categories(self) -> tuple[np.ndarray, np.ndarray]:
        return _categories(self.space)

    @property
    def label(self) -> str:
        """Its name in messages, such as `observation['camera'][0]`."""
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @functools.cached_property
    def scale(self) -> dict[str, Any]:
        """The `smallest` and `largest` values, which the default encoder maps to 0 and 1."""
        space = self.space
        if self.kind == "mask" or not isinstance(space, spaces.Box):
            return {}
        own = {"largest": max(1, int(space.high.max()))} if self.dtype == "uint8" else {}
        if self.version > 1 and (self.kind == "image" or bounds.has_pixel_range(space)):
            return own | bounds.picture_scale(space)
        return own

    def of(self, observation: Any) -> Any:
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError) as error:
            raise InputError(
                f"The observation space has {self.label}, but the observation does not: "
                f"{type(error).__name__}: {error}"
            ) from None
        return observation

    def text(self, value: Any) -> str:
        if not isinstance(value, str):
            raise InputError(f"The {self.label} is of type {type(value).__name__}, and no text.")
        return value

    def stack(self, observations: Sequence[Any]) -> np.ndarray:
        return self.fitted(list(map(self.of, observations)))

    def fitted(self, rows: Any) -> np.ndarray:
        """Returns a new array of its type and shape, with a row for each of these values."""
        array = self.converted(rows)
        if (found := array.shape[1:]) == self.shape:
            return array
        if [n for n in found if n != 1] != [n for n in self.shape if n != 1]:
            raise InputError(f"The {self.label} has shape {found}, but its space has {self.shape}.")
        return array.reshape(len(array), *self.shape)

    def converted(self, rows: Any) -> np.ndarray:
        """Returns a new array of its type. Values that the type cannot hold are refused."""
        if self.kind == "text":
            return np.array([self.vocabulary.encode(self.text(row)) for row in rows])
        try:
            if self.dtype == "float32" or self.version == 1:
                return np.array(rows, self.dtype)
            if (given := np.array(rows)).dtype == self.dtype:
                return given
            with np.errstate(invalid="ignore"):
                array = given.astype(self.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"The {self.label} is of type {type(rows[0]).__name__}, and does not fit its "
                f"space, {self.space}: {error}"
            ) from None
        if np.count_nonzero(changed := array != given):
            raise InputError(
                f"The {self.label} is of type {given.dtype} and holds {given[changed][0]}, which "
                f"its space, {self.space}, cannot hold. Declare the type and bounds that it has."
            )
        return array


class Observations:
    """Names the leaves of an observation space by their paths, such as `camera_left`.

    Texts become the tokens of `vocabulary`.
    """

    def __init__(
        self, space: gymnasium.Space, version: int = LATEST, vocabulary: Vocabulary | None = None
    ) -> None:
        self.vocabulary = vocabulary
        self.space = space
        self.version = version
        found = list(_leaves(space, (), version))
        if vocabulary:
            found = [dataclasses.replace(leaf, vocabulary=vocabulary) for leaf in found]
        names = [re.sub(r"\W", "_", "_".join(map(str, each.path)), flags=re.A) for each in found]
        if len(set(names)) < len(names):
            names = [name if name == MASK else f"{name}_{n}" for n, name in enumerate(names)]
        self.leaves = dict(
            sorted(zip([name or "observation" for name in names], found, strict=True))
        )
        if all(leaf.kind == "mask" for leaf in found):
            raise InputError(f"The observation space {space} holds nothing to observe.")
        self.masked = any(leaf.kind == "mask" for leaf in found)
        self.texts = {name: leaf for name, leaf in self.leaves.items() if leaf.kind == "text"}

    @property
    def encoded_space(self) -> gymnasium.Space:
        """The space that an encoder is given: the leaves but the mask, or the only one."""
        seen = {name: leaf.space for name, leaf in self.leaves.items() if leaf.kind != "mask"}
        for name, leaf in self.texts.items():
            seen[name] = spaces.Box(0, leaf.vocabulary.size - 1, leaf.shape, np.int32)
        return seen["observation"] if list(seen) == ["observation"] else spaces.Dict(seen)

    def describe(self) -> dict[str, dict[str, Any]]:
        """Returns plain data, from which a network is built."""
        described = {}
        for name, leaf in self.leaves.items():
            facts: dict[str, Any] = {"kind": leaf.kind, "shape": leaf.shape, "dtype": leaf.dtype}
            if leaf.kind == "category":
                sizes, starts = leaf.categories
                facts |= {"sizes": sizes.ravel().tolist(), "starts": starts.ravel().tolist()}
            elif leaf.kind == "grid":  # Each plane has its own codes.
                sizes, starts = (each.reshape(-1, leaf.shape[-1]) for each in leaf.categories)
                firsts = starts.min(axis=0)
                spans = (starts.astype(int) + sizes).max(axis=0) - firsts
                facts |= {"sizes": spans.tolist(), "starts": firsts.tolist()}
            elif leaf.kind == "text":
                facts |= {"tokens": leaf.vocabulary.size}
            described[name] = facts | leaf.scale
        return described

    def stack(self, observations: Sequence[Any]) -> Arrays:
        """Returns new arrays from the observations of single environments."""
        return {name: leaf.stack(observations) for name, leaf in self.leaves.items()}

    def fault(self, arrays: Arrays) -> tuple[int, str] | None:
        """Returns the first row that no network may see, and what it holds."""
        for name, leaf in self.leaves.items():
            if leaf.has_codes:
                sizes, starts = leaf.categories
                good = (arrays[name] >= starts) & (arrays[name] < starts + sizes)
            elif leaf.dtype == "float32":
                good = np.isfinite(arrays[name])
            else:
                continue
            if np.count_nonzero(good) < good.size:
                kind = "an out-of-range" if leaf.has_codes else "a NaN or infinite"
                return int(np.argwhere(~good)[0, 0]), f"{kind} {name}"
        return None

    def copy(self, batch: Any) -> Arrays:
        """Returns new arrays from a vector environment's observation."""
        return {name: leaf.converted(leaf.of(batch)) for name, leaf in self.leaves.items()}

    def with_rows(self, arrays: Arrays, rows: Sequence[int], observations: Sequence[Any]) -> Arrays:
        """Returns a copy of `arrays` with these observations in these rows."""
        changed = {name: array.copy() for name, array in arrays.items()}
        for name, array in self.stack(observations).items():
            changed[name][rows] = array
        return changed

    def row(self, arrays: Mapping[str, np.ndarray], index: int) -> Any:
        """Returns one observation, as its environment gave it."""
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

    def __init__(self, space: gymnasium.Space, version: int = LATEST) -> None:
        self.space = space
        self._shape = space.shape or ()
        self.sizes: tuple[int, ...] = ()  # Of each categorical part.
        self.dimensions = 0  # Of a Box.
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            sizes, self.starts = _categories(space)
            self.sizes = tuple(sizes.ravel().tolist())
        elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            self.dimensions = space.low.size
            self.low = space.low
            self.high = space.high
            units = bounds.clear_of_one_bound if version > 1 else bounds.centre_and_radius
            self.centre, self.radius = units(space.low, space.high)
        else:
            raise InputError(
                f"The action space {space} is not supported. Use Discrete, MultiDiscrete, "
                "MultiBinary or a Box of floats, through a gymnasium.ActionWrapper if need be."
                + " For a team of agents, use --trainer=mappo, qmix or dop."
                * isinstance(space, spaces.Tuple)
            )

    def describe(self) -> dict[str, list[float]]:
        """Returns the facts that give a policy's outputs their meaning."""
        if self.sizes:
            return {"sizes": list(self.sizes), "starts": self.starts.ravel().tolist()}
        facts = {"low": self.low, "high": self.high}
        if (self.centre != bounds.centre_and_radius(self.low, self.high)[0]).any():
            facts |= {"centre": self.centre, "radius": self.radius}
        return {name: values.ravel().tolist() for name, values in facts.items()}

    def forbidden(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Returns `[B]` flags of where a mask allows some actions, but not the policy's."""
        columns = actions.reshape(len(actions), -1) + np.cumsum([0, *self.sizes[:-1]])
        allowed = np.take_along_axis(masks, columns, axis=1).all(axis=1)
        return np.asarray(masks.any(axis=1) & ~allowed)

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        """Returns the environment's own legal actions for a batch of the policy's."""
        actions = actions.reshape(len(actions), *self._shape)
        if self.sizes:
            return (actions + self.starts).astype(self.space.dtype)
        scaled = (self.centre + self.radius * actions).astype(self.space.dtype)
        return np.minimum(np.maximum(scaled, self.low), self.high)

    def from_env(self, actions: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Undoes `to_env`. It clips actions outside a Box, and refuses other bad ones."""
        given = np.array(actions, float).reshape(len(actions), *self._shape)
        if not np.isfinite(given).all():
            raise ValueError(f"an action is not finite: {given.tolist()}")
        if self.dimensions:
            offset = np.clip(given, self.low, self.high) - self.centre
            scaled = offset / np.where(self.radius > 0, self.radius, 1)
            return scaled.reshape(len(given), -1).astype(np.float32)
        indices = (given - self.starts).reshape(len(given), -1)
        if (bad := (indices % 1 != 0) | (indices < 0) | (indices >= self.sizes)).any():
            raise ValueError(f"the action {given[bad.any(axis=1)][0]} is not in {self.space}")
        return (indices[:, 0] if len(self.sizes) == 1 else indices).astype(np.int32)


def _categories(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many values each part of a discrete space has, and its first."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, int)
    return np.array(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.array(
        space.start
    )


def is_text(space: gymnasium.Space) -> bool:
    """Says whether a space holds strings, as `Text` and MiniGrid's missions do."""
    return space.dtype is not None and space.dtype.kind == "U"


def _leaves(space: gymnasium.Space, path: tuple[Any, ...], version: int) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from _leaves(part, (*path, key), version)
    elif path == (MASK,) and space.shape:
        yield Leaf(path, space, "mask", "bool", version)
    elif is_text(space):
        yield Leaf(path, space, "text", "int32", version)
    elif isinstance(space, spaces.MultiDiscrete) and len(space.shape) in (3, 4) and version > 2:
        yield Leaf(path, space, "grid", "uint8" if space.dtype == np.uint8 else "int32", version)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Leaf(path, space, "category", "int32", version)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        kind = "image" if _is_image(space, version) else "vector"
        yield Leaf(path, space, kind, "uint8" if space.dtype == np.uint8 else "float32", version)
    else:
        place = f" at {'/'.join(map(str, path))}" if path else ""
        raise InputError(
            f"The observation space {type(space).__name__}{place} is not supported. Use Box, "
            "Discrete, MultiDiscrete, MultiBinary, Text, Dict or Tuple, or drop it with a wrapper."
        )


def _is_image(space: spaces.Box | spaces.MultiBinary, version: int) -> bool:
    if len(space.shape) != 2 or min(space.shape) < _SMALLEST_GREY_IMAGE:
        return len(space.shape) in (3, 4)
    of_other_type = (
        version > 1 and isinstance(space, spaces.Box) and bounds.looks_like_pixels(space)
    )
    return space.dtype == np.uint8 or of_other_type
