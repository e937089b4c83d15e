"""Sends a subprocess's large arrays, such as pictures, through memory and not through its pipe."""

import os
import pickle
from typing import Any

_SMALLEST = 2**14  # Bytes. A smaller array is as quick in the message itself.


def create() -> int:
    """Returns the descriptor of a file in memory, which goes when both processes have closed it."""
    return os.memfd_create("observations")


def dumps(value: Any, memory: int) -> bytes:
    """Returns a message for `loads`, which has to read it before the next is made."""
    sizes: list[int] = []

    def stays_in_message(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes < _SMALLEST:
            return True
        sizes.append(os.pwrite(memory, raw, sum(sizes)))
        return False

    content = pickle.dumps(value, protocol=5, buffer_callback=stays_in_message)
    return pickle.dumps((content, sizes))


def loads(message: bytes, memory: int) -> Any:
    """Returns the value, with arrays of its own that no later message changes."""
    content, sizes = pickle.loads(message)
    buffers = [bytearray(size) for size in sizes]
    offset = 0
    for buffer in buffers:
        offset += os.preadv(memory, [buffer], offset)
    return pickle.loads(content, buffers=buffers)
