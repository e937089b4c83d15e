"""Reports a damaged file of arrays as bad input."""

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from tfagents_lab.errors import InputError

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
