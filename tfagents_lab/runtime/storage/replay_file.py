"""A trainer's replay buffer, as a file of NumPy arrays beside its checkpoint.

A cluster's file has the chief's arrays under their own names, and those of process N under
`cluster/N/`. `cluster/size` says how many processes' buffers it holds whole.
"""

import collections
import contextlib
import logging
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tfagents_lab.errors import InputError, RunError
from tfagents_lab.io import files
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.distributed import replicas
from tfagents_lab.runtime.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)

SUFFIX = ".replay.npz"
_CLUSTER = "cluster/"
_SIZE = f"{_CLUSTER}size"

Arrays = Iterator[tuple[str, np.ndarray]]


def beside(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + SUFFIX)


def arrays_of(trainer: Trainer) -> Arrays | None:
    """Returns what the chief is to `write` for all processes, or None if there is no replay."""
    own = trainer.replay_arrays()
    return _of_all(own, trainer.peers) if own else None


def write(prefix: Path, scratch: Path, arrays: Arrays) -> None:
    """Writes the file by way of the folder `scratch`.

    It only warns of a failure: a lack of room for so large a file must not cost the weights.
    """
    unfinished = scratch / beside(prefix).name
    try:
        with zipfile.ZipFile(unfinished, "w") as archive:
            for name, array in arrays:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asanyarray(array))
        files.move_durably(unfinished, beside(prefix))
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        _log.warning(
            "%s is saved without its replay buffer: %s. --nosave_replay stops the attempts.",
            prefix,
            error.strerror or error,
        )
        collections.deque(arrays, maxlen=0)  # Other processes may be waiting to hand theirs over.


def restore(trainer: Trainer, snapshot: Snapshot) -> None:
    """Gives the trainer its process's arrays, if they were saved with this snapshot."""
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
            _restore_own(trainer, arrays)
    except Exception as error:  # Bad bytes raise a dozen kinds, in zipfile and in NumPy.
        _log.warning("%s is damaged, and is passed over: %s", path, error)


def _of_all(own: Mapping[str, np.ndarray], peers: Peers) -> Arrays:
    yield from own.items()
    if peers.size == 1:
        return
    with contextlib.suppress(RunError):  # A process is lost, which the next exchange reports.
        for rank, name, array in replicas.others_replay(peers):
            yield f"{_CLUSTER}{rank}/{name}", array
        yield _SIZE, np.array(peers.size)


def _restore_own(trainer: Trainer, arrays: Mapping[str, np.ndarray]) -> None:
    """Restores this process's buffer. If fewer were saved than there are processes, they repeat."""
    peers = trainer.peers
    saved = int(arrays.get(_SIZE, 1))
    if peers.is_chief and saved != peers.size:
        _log.info(
            "%-12s %s saved, for %s; %s",
            "Replay:",
            f"{saved} buffer{'s' * (saved > 1)}",
            f"{peers.size} process{'es' * (peers.size > 1)}",
            "the rest are left behind" if saved > peers.size else "the others start with copies",
        )
    if part := _OfProcess(arrays, peers.rank % saved):
        trainer.restore_replay(part)


class _OfProcess(Mapping[str, np.ndarray]):
    """The arrays of one process, each of which is read only when it is asked for."""

    def __init__(self, arrays: Mapping[str, np.ndarray], rank: int) -> None:
        self._arrays = arrays
        prefix = f"{_CLUSTER}{rank}/"
        if rank:
            self._keys = {key.removeprefix(prefix): key for key in arrays if key.startswith(prefix)}
        else:
            self._keys = {key: key for key in arrays if not key.startswith(_CLUSTER)}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[self._keys[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
