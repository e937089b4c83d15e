"""The one form of a user's batches, and what each kind of source does to supply them."""

import abc
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lab.errors import InputError

INPUTS, TARGETS, WEIGHTS = ROLES = "inputs", "targets", "sample weights"
Arrays = dict[str, Any]  # A nest of arrays or tensors for each of the roles that the data has.

_HASHED_ROWS = 4096


class Reader(abc.ABC):
    """Reads one source in batches. `name` stands for the source in messages."""

    name: str
    batch_size: int
    kind: str  # For the lines that say what was read.
    is_endless = False

    @abc.abstractmethod
    def size(self) -> int | None:
        """Returns the steps of one pass, or None if it has no end or is not known."""

    @abc.abstractmethod
    def trial(self) -> Arrays:
        """Returns a batch on which to try the model before the run begins."""

    @abc.abstractmethod
    def in_order(self) -> Iterator[Arrays]:
        """Yields every example once."""

    @abc.abstractmethod
    def training(self, positions: range, seed: int) -> Iterator[Arrays]:
        """Yields the batches that begin at these positions of the endless training sequence."""

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """Returns a text that changes with the data, as far as that can be told cheaply."""

    def input_shapes(self) -> list[list[int | None]]:
        """Returns each input's shape without the batch, with None for an axis known to vary."""
        return [list(leaf.shape[1:]) for leaf in tf.nest.flatten(self.trial()[INPUTS])]

    def first_not_finite(self) -> str:
        """Says where the trial batch has a number that is not finite, if it has one."""
        for place, leaf in places(self.trial()):
            if leaf.dtype.kind == "f" and not np.isfinite(leaf).all():
                return f"the first batch's {place} hold NaN or infinity"
        return ""


def by_role(item: Any, name: str) -> Arrays:
    """Unpacks `x`, `(x, y)` or `(x, y, sample_weight)` as `Model.fit` does."""
    parts = tuple(item) if isinstance(item, tuple | list) else (item,)
    if not 1 <= len(parts) <= len(ROLES) or parts[0] is None:
        raise InputError(
            f"{name}: expected (inputs, targets) or (inputs, targets, sample_weights), but found "
            f"{len(parts)} item(s). Several inputs go in a dictionary or a tuple of their own."
        )
    return {role: part for role, part in zip(ROLES, parts, strict=False) if part is not None}


def as_arrays(value: Any, name: str) -> Any:
    """Returns NumPy arrays in dictionaries and tuples. A list of plain numbers is one array."""
    if isinstance(value, Mapping):
        return {str(key): as_arrays(each, name) for key, each in value.items()}
    if isinstance(value, tuple | list) and value and all(map(_is_nest_of_arrays, value)):
        return tuple(as_arrays(each, name) for each in value)
    try:
        array = np.asarray(value)
        if array.dtype == object and not all(isinstance(x, str | bytes) for x in array.flat):
            array = array.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: a {type(value).__name__} in it is no dense array of numbers or texts: {error}"
        ) from None
    if array.dtype.kind not in "biufSUO" or not array.size:
        raise InputError(f"{name}: an array of {shape_of(array)} holds no numbers or texts.")
    return array


def as_batch(item: Any, name: str) -> Arrays:
    """Returns the arrays of a batch, once they are known to have equally many rows."""
    batch = as_arrays(by_role(item, name), name)
    (first_place, first), *others = places(batch)
    for place, leaf in [(first_place, first), *others]:
        if not leaf.ndim:
            raise InputError(f"{name}: the {place} are a single value, with no axis of examples.")
        if len(leaf) != len(first):
            raise InputError(
                f"{name}: the {first_place} have {len(first):,} rows, but the {place} have "
                f"{len(leaf):,}. The first axis counts the examples."
            )
    return batch


def as_tensors(nest: Any) -> Any:
    """Returns tensors, with doubles as `float32`, as `Model.fit` gives them to a model."""

    def convert(leaf: Any) -> tf.Tensor:
        if isinstance(leaf, np.ndarray) and not leaf.dtype.isnative:
            leaf = leaf.astype(leaf.dtype.newbyteorder("="))
        tensor = tf.convert_to_tensor(leaf)
        return tf.cast(tensor, tf.float32) if tensor.dtype == tf.float64 else tensor

    return tf.nest.map_structure(convert, nest)


def places(nest: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each leaf with its place, such as `inputs['age']`, in `tf.nest.flatten`'s order."""
    if not tf.nest.is_nested(nest):
        yield path, nest
        return
    for key in sorted(nest) if isinstance(nest, Mapping) else range(len(nest)):
        yield from places(nest[key], f"{path}[{key!r}]" if path else str(key))


def rows_of(batch: Mapping[str, Any]) -> int:
    return tf.nest.flatten(batch[INPUTS])[0].shape[0]


def shape_of(leaf: Any) -> str:
    return f"{getattr(leaf.dtype, 'name', leaf.dtype)} {list(leaf.shape)}"


def digest(nest: Any) -> str:
    """Returns a short hash of the arrays, which reads a memory-mapped one a stretch at a time."""
    total = hashlib.sha256()
    for place, leaf in places(nest):
        total.update(f"{place} {shape_of(leaf)}".encode())
        for start in range(0, len(leaf), _HASHED_ROWS):
            rows = leaf[start : start + _HASHED_ROWS]
            total.update(ascii(rows.tolist()).encode() if rows.dtype == object else rows.tobytes())
    return total.hexdigest()[:16]


def _is_nest_of_arrays(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return bool(value) and all(map(_is_nest_of_arrays, value))
    return isinstance(value, Mapping) or bool(len(getattr(value, "shape", ())))
