"""A trainer's replay memory, as a file of NumPy arrays beside its checkpoint."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.snapshot import Snapshot

_log = logging.getLogger(__name__)

SUFFIX = ".replay.npz"


def beside(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + SUFFIX)


def write(prefix: Path, arrays: Mapping[str, np.ndarray]) -> Path:
    np.savez(beside(prefix), **arrays)  # type: ignore[arg-type]
    return beside(prefix)


def restore(trainer: Trainer, snapshot: Snapshot) -> None:
    """Gives the trainer the arrays that were saved with this snapshot, if they are there."""
    assert snapshot.source is not None
    if not (path := beside(snapshot.source)).exists():
        return
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            trainer.restore_replay(arrays)
    except Exception as error:  # Bad bytes raise a dozen kinds, in zipfile and in NumPy.
        _log.warning("%s is damaged, and is passed over: %s", path, error)
