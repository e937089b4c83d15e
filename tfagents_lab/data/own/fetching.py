"""Calls a user's data code so that its random draws repeat, and ahead of the time of use."""

import collections
import concurrent.futures
import contextlib
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from tfagents_lab.plumbing import generators

T = TypeVar("T")

UNREPEATABLE = "unrepeatable"  # Stands for the hash of a batch that is another each time.
_AHEAD = 2
_GENERATORS = threading.RLock()


@contextlib.contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """Inside it, the global generators of Python and NumPy draw a function of `seed`."""
    words = np.random.SeedSequence([len(seed), *seed]).generate_state(4)
    with _GENERATORS, generators.kept():
        random.seed(words.tobytes())
        np.random.seed(words)
        yield


def ahead(load: Callable[[int], T], keys: Iterable[int]) -> Iterator[T]:
    """Yields `load` of each key. One thread loads them in order, while earlier ones are used."""
    waiting: collections.deque[concurrent.futures.Future[T]] = collections.deque()
    thread = concurrent.futures.ThreadPoolExecutor(1, "loader")
    try:
        for key in keys:
            waiting.append(thread.submit(load, key))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        thread.shutdown(cancel_futures=True)
