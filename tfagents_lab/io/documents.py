"""Reads users' JSON files and pickles as plain data. A pickle never runs code."""

import io
import json
import pickle
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import numpy as np

from tfagents_lab.errors import InputError

MAX_BYTES = 2**30

StandIns = Mapping[str, Callable[..., Any]]


def read_json(path: Path) -> Any:
    data = read_bytes(path)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from None


def read_pickle(path: Path, stand_ins: StandIns) -> Any:
    """Builds containers, numbers, text and numeric arrays, and refuses all else by name.

    `stand_ins` take the place of further functions and classes, by `module.name` or by `name`.
    """
    return unpickle_next(io.BytesIO(read_bytes(path)), path, stand_ins)


def unpickle_list(data: bytes, path: Path) -> list[Any]:
    """Returns the items of an array of objects, as NumPy pickles one within its files."""
    found = unpickle_next(io.BytesIO(data), path, {"numpy.dtype": _DataTypeOrObjects})
    if not isinstance(items := getattr(found, "objects", None), list):
        raise InputError(f"{path}: expected an array of objects.")
    return items


def unpickle_next(
    stream: BinaryIO, path: Path, stand_ins: StandIns, outside: Callable[[Any], Any] | None = None
) -> Any:
    """Reads one pickle as `read_pickle` does. `outside` gives what a persistent id stands for."""
    reader = _Unpickler(stream, encoding="latin1")
    reader.allowed = {**_PLAIN, **stand_ins}
    if outside:
        vars(reader)["persistent_load"] = outside
    try:
        return reader.load()
    except Exception as error:  # A damaged pickle may raise nearly anything.
        causes = {EOFError: "it is cut short", KeyError: "it is damaged, or another kind of file"}
        cause = causes.get(type(error), f"{error!s:.300}")
        raise InputError(f"{path}: cannot be read as a pickle of plain data: {cause}") from None


class Fields(types.SimpleNamespace):
    """A stand-in for a class. It has the attributes that an instance was saved with."""


def nothing(*_: Any) -> None:
    """Stands in for a function whose result is not needed."""


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


class _DataType:
    """NumPy's own would let a pickle pass its bytes off as pointers to objects."""

    def __init__(self, code: str, *_: Any) -> None:
        if not isinstance(code, str) or np.dtype(code).kind not in "biufSU":
            raise ValueError("arrays may hold only numbers or text")
        self.real = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.real = self.real.newbyteorder(state[1])


class _DataTypeOrObjects(_DataType):
    def __init__(self, code: str, *_: Any) -> None:
        self.of_objects = code in ("O4", "O8")
        super().__init__("u1" if self.of_objects else code)


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        _, shape, kind, fortran, data = state
        if getattr(kind, "of_objects", False):  # They stay a list, and the array stays empty.
            self.objects = data
        else:
            super().__setstate__((1, shape, kind.real, fortran, data))


def _from_buffer(data: bytes | str, kind: _DataType, shape: Any, order: Any = "C") -> np.ndarray:
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, kind.real).reshape(shape, order=order).view(_Array)


_NUMPY_CORE: StandIns = {
    "multiarray._reconstruct": lambda *_: _Array(0),
    "multiarray.scalar": lambda kind, data: _from_buffer(data, kind, ()).item(),
    "numeric._frombuffer": _from_buffer,
}
_PLAIN: StandIns = {
    "collections.OrderedDict": lambda pairs=(): {key: value for key, value in pairs if _key(key)},
    "copy_reg._reconstructor": lambda kind, *_: kind(),
    "__builtin__.object": nothing,
    "__builtin__.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "numpy.ndarray": nothing,
    "numpy.dtype": _DataType,
    **{f"numpy.{core}.{name}": f for core in ("core", "_core") for name, f in _NUMPY_CORE.items()},
}


def _key(key: Any) -> bool:
    """Hashing nested tuples can overflow the stack, or take time exponential in their size."""
    if isinstance(key, tuple) and any(isinstance(part, tuple) for part in key):
        raise ValueError("a key may not hold nested tuples")
    return True


def _checking_keys(operation: bytes, keys: slice) -> Callable[[Any], None]:
    def load(reader: Any) -> None:
        for key in reader.stack[keys]:
            _key(key)
        pickle._Unpickler.dispatch[operation[0]](reader)

    return load


def _build(reader: Any) -> None:
    if isinstance(reader.stack[-2], dict):  # An OrderedDict's attributes, as a state dict has.
        reader.stack.pop()
    elif isinstance(reader.stack[-2], Fields | _Array | _DataType):
        pickle._Unpickler.dispatch[pickle.BUILD[0]](reader)
    else:
        raise ValueError("it changes an object that is not its own")


class _Unpickler(pickle._Unpickler):
    """Python's own, since the one in C sets aside as much memory as a file asks for."""

    allowed: StandIns
    dispatch: ClassVar = pickle._Unpickler.dispatch | {
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],
        **{
            operation[0]: _checking_keys(operation, keys)
            for operation, keys in {
                pickle.SETITEM: slice(-2, -1),
                pickle.SETITEMS: slice(0, None, 2),
                pickle.DICT: slice(0, None, 2),
                pickle.ADDITEMS: slice(None),
                pickle.FROZENSET: slice(None),
            }.items()
        },
    }

    def find_class(self, module: str, name: str) -> Any:
        if found := self.allowed.get(f"{module}.{name}") or self.allowed.get(name):
            return found
        raise ValueError(f"it asks for {module}.{name}, which is not on the allow-list")
