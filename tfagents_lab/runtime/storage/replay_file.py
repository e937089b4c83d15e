"""A trainer's replay memory, as a file of NumPy arrays beside its checkpoint."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)

SUFFIX = ".replay.npz"


def beside(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + SUFFIX)


def write(prefix: Path, scratch: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """By way of the folder `scratch`. No room for so large a file must not cost the weights."""
    unfinished = scratch / beside(prefix).name
    try:
        np.savez(unfinished, **arrays)  # type: ignore[arg-type]
        files.move_durably(unfinished, beside(prefix))
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        _log.warning(
            "%s is saved without its replay memory: %s. --nosave_replay stops the attempts.",
            prefix,
            error.strerror or error,
        )


def restore(trainer: Trainer, snapshot: Snapshot) -> None:
    """Gives the trainer the arrays that were saved with this snapshot, if they are there."""
    assert snapshot.source is not None
    path = beside(snapshot.source)
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Mend or remove it.") from error
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            trainer.restore_replay(arrays)
    except Exception as error:  # Bad bytes raise a dozen kinds, in zipfile and in NumPy.
        _log.warning("%s is damaged, and is passed over: %s", path, error)
