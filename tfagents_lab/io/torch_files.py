"""Reads the tensors that `torch.save` wrote, without PyTorch and without running any code.

Since PyTorch 1.6 such a file is a zip archive of one pickle and a file for each storage. Before,
it was five pickles and then the storages, each after its length.
"""

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_MAGIC = 0x1950A86A20F9469CFC6C
_DEEPEST = 4  # Dictionaries within one another, down to a tensor.
_KEYS_OF_MODELS = ("state_dict", "model_state_dict", "model")  # In a training checkpoint.
_TYPES = {
    "Float": "<f4",
    "Double": "<f8",
    "Half": "<f2",
    "BFloat16": ml_dtypes.bfloat16,
    "Long": "<i8",
    "Int": "<i4",
    "Short": "<i2",
    "Char": "i1",
    "Byte": "u1",
    "Bool": "?",
}


class _Storage(NamedTuple):
    kind: str
    key: str
    start: int = 0  # Before version 0.4, a storage could be a view of another.


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def read(path: Path) -> dict[str, np.ndarray]:
    """Returns the file's tensors, or of a training checkpoint, those of its model.

    The names of those in inner dictionaries are their keys, joined by dots.
    """
    data = documents.read_bytes(path)
    try:
        saved, content = (_from_archive if data[:2] == b"PK" else _from_stream)(data, path)
        if isinstance(saved, dict):
            models = (saved[key] for key in _KEYS_OF_MODELS if isinstance(saved.get(key), dict))
            saved = next(models, saved)
        arrays = {}
        room = 2 * len(data)  # Tied weights are stored once.
        for name, tensor in _tensors(saved, "", _DEEPEST, set()):
            arrays[name] = _array(tensor, content(tensor.storage.key))
            if (room := room - arrays[name].nbytes) < 0:
                raise ValueError("its tensors are far larger than the file")
    except InputError as error:
        raise InputError(f"{error}. Save only model.state_dict().") from None
    except (ValueError, TypeError, LookupError, OverflowError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as a file of torch.save: {error}") from None
    if not arrays:
        raise InputError(f"{path}: holds no dictionary of tensors. Save model.state_dict().")
    return arrays


def _from_archive(data: bytes, path: Path) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    if sum(each.file_size for each in members) > documents.MAX_BYTES:
        raise ValueError(f"it unpacks to more than {documents.MAX_BYTES:,} bytes")
    contents = {each.filename.partition("/")[2]: archive.read(each) for each in members}
    saved, _ = _unpickled(io.BytesIO(contents["data.pkl"]), path)
    return saved, lambda key: contents[f"data/{key}"]


def _from_stream(data: bytes, path: Path) -> tuple[Any, Callable[[str], bytes]]:
    stream = io.BytesIO(data)
    if _unpickled(stream, path)[0] != _MAGIC:
        raise ValueError("it is another kind of pickle")
    for _ in ("protocol", "system"):
        _unpickled(stream, path)
    saved, kinds = _unpickled(stream, path)
    contents = {}
    for key in _unpickled(stream, path)[0]:
        count = int.from_bytes(stream.read(8), "little")
        contents[key] = stream.read(count * np.dtype(_TYPES[kinds[key]]).itemsize)
    return saved, contents.__getitem__


def _unpickled(stream: io.BytesIO, path: Path) -> tuple[Any, dict[str, str]]:
    """Returns the next pickle, and the type of each storage that it names."""
    kinds = {}

    def storage(identifier: tuple[Any, ...]) -> _Storage:
        _, kind, key, _, _, *view = identifier
        kinds[str(key)] = kind
        return _Storage(kind, str(key), view[0][1] if view and view[0] else 0)

    def tensor(storage: _Storage, offset: int, shape: Any, strides: Any, *_: Any) -> _Tensor:
        return _Tensor(storage, offset, tuple(shape), tuple(strides))

    stand_ins: dict[str, Any] = {
        f"{module}.{kind}Storage": kind for kind in _TYPES for module in ("torch", "torch.cuda")
    }
    stand_ins |= {
        "torch._utils._rebuild_tensor": tensor,
        "torch._utils._rebuild_tensor_v2": tensor,
        "torch._utils._rebuild_parameter": lambda data, *_: data,
        "torch.Size": tuple,
        "collections.Counter": documents.nothing,  # In the state of a scheduler.
        "argparse.Namespace": documents.Fields,
    }
    return documents.unpickle_next(stream, path, stand_ins, storage), kinds


def _tensors(saved: Any, prefix: str, depth: int, seen: set[int]) -> Iterator[tuple[str, _Tensor]]:
    if not isinstance(saved, dict) or not depth or id(saved) in seen:
        return
    seen.add(id(saved))
    for key, value in saved.items():
        if isinstance(value, _Tensor):
            yield f"{prefix}{key}", value
        else:
            yield from _tensors(value, f"{prefix}{key}.", depth - 1, seen)


def _array(tensor: _Tensor, content: bytes) -> np.ndarray:
    """Returns a view of the content. NumPy refuses one that would reach outside it."""
    kind = np.dtype(_TYPES[tensor.storage.kind])
    if not math.prod(tensor.shape):
        return np.zeros(tensor.shape, kind)
    offset = kind.itemsize * (tensor.storage.start + tensor.offset)
    if not content or min(offset, *tensor.strides, 0) < 0:
        raise ValueError("a tensor lies outside its storage")
    strides = [kind.itemsize * each for each in tensor.strides]
    return np.ndarray(tensor.shape, kind, content, offset, strides)
