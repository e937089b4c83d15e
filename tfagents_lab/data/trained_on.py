"""Remembers which examples a run's weights have learnt from, so that none is scored as held out."""

from collections.abc import Iterable, Mapping

import numpy as np

from tfagents_lab.errors import InputError

# Assets with this suffix stay out of exports, as they tell what was in the training data.
OWN = "trained_on.private"  # All that the weights have learnt from, in this run or before it.
INHERITED = "inherited.private"  # What the `--init_from` run had learnt from.

_DIGEST = np.dtype("<u8")


def read(assets: Mapping[str, bytes], name: str) -> set[int]:
    """Returns the digests in an asset, or none if the run has no such asset."""
    content = assets.get(name, b"")
    if len(content) % _DIGEST.itemsize:
        raise InputError(f"The run's assets/{name} is damaged. Bring it back, or delete it.")
    return set(np.frombuffer(content, _DIGEST).tolist())


def to_bytes(digests: Iterable[int]) -> bytes:
    return np.array(sorted(digests), _DIGEST).tobytes()
