"""What a reader of demonstrations gives: steps, in pieces that fit in memory."""

import abc
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import files


class Chunk(NamedTuple):
    """Steps that follow each other. An observation is nested, with `[N, ...]` leaves."""

    observation: Any
    action: np.ndarray
    ended: np.ndarray  # [N] flags of the last step of each episode.
    origin: str  # The file, and perhaps the episode, for messages.
    rows: np.ndarray  # [N] the number of each step there, from 0.


class Source(abc.ABC):
    name: str

    @abc.abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """Yields all steps in order. The last one ends an episode."""

    @property
    @abc.abstractmethod
    def has_text(self) -> bool: ...


def scratch_file() -> IO[bytes]:
    """Returns a file in the cache that has no name, so that it is gone however the run ends."""
    with files.writing(files.cache()):
        files.cache().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=files.cache())


def require_room(size: int, what: str) -> None:
    if size > (free := shutil.disk_usage(files.cache()).free):
        raise InputError(
            f"{what} takes {size:,} bytes when it is unpacked, and {files.cache()} has {free:,} "
            "free. Set XDG_CACHE_HOME to a folder on a larger disk."
        )
