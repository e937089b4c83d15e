"""The HDF5 files of a scene, which hold one dataset for each state.

They are read and written through h5py's low-level interface, which for such small datasets is
several times as fast.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from tfagents_lab.envs.object_navigation.benchmark import CLASSES, IMAGE_SIZE, ROWS_AMONG_60
from tfagents_lab.envs.object_navigation.room import Room
from tfagents_lab.errors import InputError

FEATURES = "resnet18_featuremap.hdf5"
IMAGES = "images.hdf5"
DETR = "detr_features_22cls.hdf5"
_DETECTORS = {
    "detr": (DETR,),
    "faster_rcnn": ("det_feature_60_categories.hdf5", "det_feature_categories.hdf5"),
    "none": (),
}
MAX_VALUES = 2**22  # Of one state in one file.
_OPEN_FILES = 256
_HDF5_TYPES = {size: h5py.h5t.py_create(np.dtype(f"f{size}")) for size in (2, 4)}
_DETR_COLUMNS = 8  # After the appearance: score, label, two unused, and the box.


class Detection(NamedTuple):
    class_index: int
    appearance: np.ndarray
    box: np.ndarray  # Left, top, right and bottom.
    score: float


def detr_table(detections: Sequence[Detection], rows: int, appearance: int) -> np.ndarray:
    table = np.zeros((rows, appearance + _DETR_COLUMNS), np.float16)
    for row, each in zip(table, detections, strict=False):
        row[:] = [*each.appearance, each.score, each.class_index + 1, 0, 0, *each.box]
    return table


@contextlib.contextmanager
def writer(path: Path) -> Iterator[Callable[[str, np.ndarray], None]]:
    """Yields a function that stores a state's array. Frames are compressed."""

    def write(key: str, array: np.ndarray) -> None:
        if array.dtype == np.uint8:
            file.create_dataset(key, data=array, chunks=array.shape, compression="gzip")
            return
        kind = h5py.h5t.py_create(array.dtype)
        space = h5py.h5s.create_simple(array.shape)
        dataset = h5py.h5d.create(file.id, key.encode(), kind, space)
        dataset.write(space, space, np.ascontiguousarray(array), kind)

    with h5py.File(path, "w") as file:
        yield write


def detection_file(folder: Path, detector: str) -> str | None:
    """Returns the name of the file of detections that `--detector` chooses."""
    names = [n for kind, each in _DETECTORS.items() for n in each if detector in ("auto", kind)]
    found = next((name for name in names if (folder / name).exists()), None)
    if names and not found and detector != "auto":
        raise InputError(f"--detector={detector}, but {folder} has no {' or '.join(names)}.")
    return found


class ViewFiles:
    """Reads views as the networks take them. Every scene must have the first one's shapes.

    `grid` is `[height, width, channels]`. `detections` has a row for each of `CLASSES`, all zero
    if there is none of it: appearance, the box from 0 to 1, and the score.
    """

    def __init__(self, room: Room, detector: str) -> None:
        self._open = functools.lru_cache(_OPEN_FILES)(h5py.File)
        self._blank = functools.cache(self._blank_for)
        self.detection_name = name = detection_file(room.folder, detector)
        key = room.keys[0]
        grid = self._read(room.folder / FEATURES, key).shape
        self.stored = {FEATURES: grid}  # The shape of a dataset, by its file's name.
        if len(grid) < 3 or grid[:-3] not in ((), (1,)):
            raise _misshapen(room.folder / FEATURES, key, grid, "1 x channels x height x width")
        if name:
            table = self.stored[name] = self._read(room.folder / name, key).shape
            rows = len(table) == 2 and (name == DETR or table[0] in (60, len(CLASSES)))
            if not rows or table[1] < _DETR_COLUMNS:
                wanted = "detections x 264" if name == DETR else "60 x 517"
                raise _misshapen(room.folder / name, key, table, wanted)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        channels, height, width = self.stored[FEATURES][-3:]
        shapes: dict[str, tuple[int, ...]] = {"grid": (height, width, channels)}
        if name := self.detection_name:
            shapes["detections"] = len(CLASSES), self.stored[name][1] - 3 * (name == DETR)
        return shapes

    def check(self, room: Room) -> None:
        """Checks that the files have every state, without reading them all."""
        for name in self.stored:
            self._stack(room, name, [0])
            present = set(self._open(room.folder / name).id)
            if absent := [key for key in room.keys if key.encode() not in present]:
                raise InputError(f"{room.folder / name}: has no dataset for the state {absent[0]}.")

    def read(self, room: Room, states: Sequence[int]) -> dict[str, np.ndarray]:
        grids = self._stack(room, FEATURES, states)
        views = {"grid": grids.reshape(-1, *grids.shape[-3:]).transpose(0, 2, 3, 1)}
        if name := self.detection_name:
            tables = self._stack(room, name, states)
            if name == DETR:
                tables = _best_of_each_class(tables)
            elif tables.shape[1] == 60:
                tables = tables[:, ROWS_AMONG_60]
            tables[..., -5:-1] /= IMAGE_SIZE
            views["detections"] = tables
        return views

    def frames(self, room: Room, states: Sequence[int]) -> list[np.ndarray]:
        """Returns the `[H, W, 3]` byte image of each state."""
        path = room.folder / IMAGES
        frames = []
        for key in (room.keys[state] for state in states):
            frames.append(self._read(path, key).clip(0, 255).astype(np.uint8))
            if frames[-1].shape[2:] != (3,):
                raise _misshapen(path, key, frames[-1].shape, "height x width x 3")
        return frames

    def _blank_for(self, room: Room, name: str) -> np.ndarray:
        """Returns the shape and type in which to read a file.

        Only DETR's rows may differ by scene.
        """
        path = room.folder / name
        key = room.keys[0]
        shape = self.stored[name]
        rows = self._read(path, key).shape[:1]
        shape = (*rows, *shape[1:]) if name == DETR else shape
        is_half = self._open(path)[key].dtype == np.float16  # HDF5 would convert those slowly.
        return np.broadcast_to(np.float16(0) if is_half else np.float32(0), shape)

    def _stack(self, room: Room, name: str, states: Sequence[int]) -> np.ndarray:
        path = room.folder / name
        blank = self._blank(room, name)
        arrays = np.empty((len(states), *blank.shape), blank.dtype)
        for array, state in zip(arrays, states, strict=True):
            self._read(path, room.keys[state], array)
        if not (finite := np.isfinite(arrays).reshape(len(states), -1).all(axis=1)).all():
            raise InputError(
                f"{path}: {room.keys[states[int(finite.argmin())]]} is NaN or infinite."
            )
        return arrays.astype(np.float32, copy=False)

    def _read(self, path: Path, key: str, array: np.ndarray | None = None) -> np.ndarray:
        """Reads a dataset into `array`, whose shape it must have, or else into a new one."""
        try:
            dataset = h5py.h5d.open(self._open(path).id, key.encode())
            shape = dataset.shape or ()
            if array is None and not 0 < np.prod(shape, dtype=float) <= MAX_VALUES:
                raise _misshapen(path, key, shape, f"1 to {MAX_VALUES:,} values")
            array = np.empty(shape, np.float32) if array is None else array
            if shape != array.shape:
                raise _misshapen(path, key, shape, f"{array.shape}, like the others")
            dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array, _HDF5_TYPES[array.itemsize])
            return array
        except FileNotFoundError:
            raise InputError(f"{path}: no such file.") from None
        except KeyError:
            raise InputError(f"{path}: has no dataset for the state {key}.") from None
        except (OSError, TypeError) as error:
            raise InputError(f"{path}: cannot be read as HDF5 of numbers: {error}") from None


def _best_of_each_class(tables: np.ndarray) -> np.ndarray:
    """Reduces DETR's `[N, detections, A + 8]` to each class's best, `[N, classes, A + 5]`."""
    size = tables.shape[2] - _DETR_COLUMNS
    scores, labels = tables[:, None, :, size], tables[:, None, :, size + 1]
    matches = labels == np.arange(1, len(CLASSES) + 1)[:, None]  # [N, classes, detections]
    best = np.where(matches, scores, -np.inf).argmax(axis=2)
    rows = tables[np.arange(len(tables))[:, None], best] * matches.any(axis=2, keepdims=True)
    return np.concatenate([rows[..., :size], rows[..., -4:], rows[..., size, None]], axis=2)


def _misshapen(path: Path, key: str, shape: tuple[int, ...], wanted: str) -> InputError:
    return InputError(f"{path}: {key} has shape {shape}; expected {wanted}.")
