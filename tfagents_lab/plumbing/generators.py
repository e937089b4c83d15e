"""The global generators of Python and NumPy, from which users' environments and data draw."""

import contextlib
import random
from collections.abc import Iterator, Sequence

import numpy as np


def seed_global_generators(seeds: Sequence[int]) -> None:
    """Gives Python's and NumPy's generators streams that follow from the episodes' `seeds`."""
    python, numpy = np.random.SeedSequence(list(seeds)).generate_state(2).tolist()
    random.seed(python)
    np.random.seed(numpy)


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """Puts both generators back as they were."""
    python = random.getstate()
    numpy = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
