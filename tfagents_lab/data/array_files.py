"""Opens files of arrays, and reports a damaged or oversized one as bad input."""

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from tfagents_lab.errors import InputError

MAX_BYTES = 2**33  # Of a file's arrays, which are held in memory.
_DAMAGE = (OSError, EOFError, ValueError, MemoryError, struct.error, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def reading_arrays(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{path}: cannot be read as plain arrays: {cause}.") from None


@contextlib.contextmanager
def opened_npz(path: Path) -> Iterator[zipfile.ZipFile]:
    with reading_arrays(path), zipfile.ZipFile(path) as archive:
        require_room(sum(member.file_size for member in archive.infolist()))
        yield archive


def require_room(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
