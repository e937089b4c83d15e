"""Demonstrations in NumPy's `.npz` files, which may be larger than memory."""

import logging
import math
import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.data.array_files import reading_arrays
from tfagents_lab.data.reading import listed
from tfagents_lab.demonstrations.source import Chunk, Source, require_room, scratch_file
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_UNNEEDED = ("reward", "next_", "info")  # The names of arrays that cloning has no use for begin so.
_ENDS = {
    *("terminations", "terminated", "terminals", "dones", "done"),
    *("truncations", "truncated", "timeouts"),
}
_PART = re.compile(r"observations[/._](.+)")  # Of a dictionary.
_IN_MEMORY = 2**22  # Bytes of an array, beyond which it is unpacked on disk.
_CHUNK = 2**25  # Bytes.
_MOST_CHOICES = 1024  # Whole numbers beyond it are quantities, and not categories.
_ANY_LENGTH = 2**16


class Archive(Source):
    """A row is a step. `observations` may also have each episode's final one, as Minari's have."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        arrays = self._unpack()
        self._actions = arrays["actions"]
        self._whole = "observations" in arrays
        self._parts = {
            found[1] if (found := _PART.fullmatch(name)) else name: array
            for name, array in arrays.items()
            if name not in ("actions", *_ENDS)
        }
        ended = np.zeros(len(self._actions), bool)
        for name in sorted(arrays.keys() & _ENDS):
            ended |= self._flags(name, arrays[name])
        ended[-1] = True  # The recording stopped there.
        self._ended = ended
        self._has_finals = self._check_lengths()

    @property
    def has_text(self) -> bool:
        return any(array.dtype.kind in "SU" for array in self._parts.values())

    def chunks(self) -> Iterator[Chunk]:
        steps = len(self._actions)
        size = max(1, _CHUNK * steps // max(1, sum(part.nbytes for part in self._parts.values())))
        episodes = 0
        for first in range(0, steps, size):
            rows = np.arange(first, min(first + size, steps))
            ended = self._ended[rows]
            seen = rows + (episodes + np.cumsum(ended) - ended) * self._has_finals
            episodes += ended.sum()
            parts = {key: _decoded(part[seen]) for key, part in self._parts.items()}
            observation = parts["observations"] if self._whole else parts
            yield Chunk(observation, self._actions[rows], ended, self.name, rows)

    def _unpack(self) -> dict[str, np.ndarray]:
        with reading_arrays(self._path), zipfile.ZipFile(self._path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            parts = [name for name in members if _PART.fullmatch(name)]
            if parts and "observations" in members:
                raise InputError(
                    f"{self.name}: holds both observations and {parts[0]}. For a dictionary, name "
                    "every part observations_KEY."
                )
            seen = ["observations"] if "observations" in members else parts
            if not (seen and "actions" in members and members.keys() & _ENDS):
                raise InputError(
                    f"{self.name}: holds {listed(list(members)) or 'nothing'}. Expected "
                    "observations, or for a dictionary observations_KEY, with actions, "
                    "terminations and perhaps truncations."
                )
            arrays = {}
            for name in [*seen, "actions", *sorted(members.keys() & _ENDS)]:
                with archive.open(members[name]) as file:
                    arrays[name] = self._array(name, file, members[name].file_size)
        if unused := [
            name for name in members if name not in arrays and not name.startswith(_UNNEEDED)
        ]:
            _log.warning("%s: %s will not be used.", self.name, listed(unused))
        return arrays

    def _array(self, name: str, file: IO[bytes], size: int) -> np.ndarray:
        formats = np.lib.format
        early = formats.read_magic(file) == (1, 0)
        header = formats.read_array_header_1_0 if early else formats.read_array_header_2_0
        shape, by_columns, kind = header(file)
        if kind.kind not in "biufSU":
            raise InputError(
                f"{self.name}: {name} holds Python objects or records. Save plain arrays with one "
                "row for each step, and each part of a dictionary as observations_KEY."
            )
        if not shape or not (needed := math.prod(shape) * kind.itemsize):
            raise InputError(f"{self.name}: {name} has shape {shape}, so it holds no steps.")
        if needed > size:
            raise ValueError(f"{name} is cut short")
        order: Any = "F" if by_columns else "C"
        if needed <= _IN_MEMORY:
            return np.frombuffer(file.read(needed), kind).reshape(shape, order=order)
        with scratch_file() as scratch:
            require_room(size, f"{self.name}: {name}")
            shutil.copyfileobj(file, scratch)
            scratch.flush()
            return np.memmap(scratch, kind, "r", shape=shape, order=order)

    def _flags(self, name: str, array: np.ndarray) -> np.ndarray:
        steps = len(self._actions)
        if array.shape not in ((steps,), (steps, 1)):
            raise InputError(
                f"{self.name}: {name} has shape {array.shape}, but there are {steps:,} actions. "
                "Give one flag for each step, and put the episodes one after another."
            )
        flags = array.reshape(steps)
        if (bad := (flags != 0) & (flags != 1)).any():
            row = int(bad.argmax())
            raise InputError(f"{self.name}, row {row}: {name} is {flags[row]}, and not 0 or 1.")
        return flags.astype(bool)

    def _check_lengths(self) -> bool:
        """Returns whether each episode has its final observation too."""
        steps = len(self._actions)
        with_finals = steps + int(self._ended.sum())
        lengths = {len(part) for part in self._parts.values()}
        if lengths not in ({steps}, {with_finals}):
            raise InputError(
                f"{self.name}: observations has {' and '.join(map(str, sorted(lengths)))} rows. "
                f"Expected {steps}, one for each action, or {with_finals} with the final one of "
                "each episode."
            )
        return lengths == {with_finals}


def _decoded(array: np.ndarray) -> np.ndarray:
    return np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array


def common_spaces(archives: Sequence[Any]) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Returns spaces that hold the values of all these archives, in the first one's form."""
    first = archives[0]

    def alike(arrays: list[np.ndarray]) -> list[np.ndarray]:
        """Leaves out those of another form, which the store then refuses by name."""
        form = arrays[0].shape[1:], arrays[0].dtype.kind in "SU"
        return [each for each in arrays if (each.shape[1:], each.dtype.kind in "SU") == form]

    parts = {
        key: _observation_space(
            alike([each._parts[key] for each in archives if key in each._parts])
        )
        for key in first._parts
    }
    actions = _action_space(first.name, alike([each._actions for each in archives]))
    return parts["observations"] if first._whole else spaces.Dict(parts), actions


def _observation_space(arrays: list[np.ndarray]) -> gymnasium.Space:
    kind = arrays[0].dtype
    shape = arrays[0].shape[1:]
    if kind.kind in "SU":
        return spaces.Text(_ANY_LENGTH, min_length=0)
    if kind.kind in "biu" and not shape:
        low, high = _range(arrays)
        if 0 <= low <= high < _MOST_CHOICES:
            return spaces.Discrete(int(high) + 1)
    if kind == np.uint8:
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape)


def _action_space(name: str, arrays: list[np.ndarray]) -> gymnasium.Space:
    if arrays[0].dtype.kind in "SU":
        raise InputError(f"{name}: the actions are words. Save their numbers.")
    low, high = _range(arrays)
    shape = arrays[0].shape[1:]
    if all(each.dtype.kind in "biu" for each in arrays):
        start = np.minimum(low, 0).astype(int)
        sizes = high.astype(int) - start + 1
        if sizes.max() > _MOST_CHOICES:
            raise InputError(
                f"{name}: the actions are integers up to {high.max():g}, too many for choices. "
                "Save quantities as floats, or give --env."
            )
        if low.size == 1:
            return spaces.Discrete(sizes.item(), start=start.item())
        return spaces.MultiDiscrete(sizes, start=start)
    if not any(np.any(each[: 2**20] % 1) for each in arrays):
        raise InputError(
            f"{name}: the actions are whole numbers that were saved as floats, so they may be "
            "choices or quantities. Save choices as integers, or give --env."
        )
    if low.min() >= -1 and high.max() <= 1 and low.min() < 0:  # As most simulators have them.
        return spaces.Box(-1, 1, shape)
    return spaces.Box(low.astype(np.float32), high.astype(np.float32), shape)


def _range(arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the least and the greatest of each column. The store names any NaN's row."""
    low = np.fmin.reduce([np.fmin.reduce(each) for each in arrays], dtype=float)
    high = np.fmax.reduce([np.fmax.reduce(each) for each in arrays], dtype=float)
    return np.asarray(np.nan_to_num(low, neginf=0)), np.asarray(np.nan_to_num(high, posinf=0))
