"""What the processes of a cluster tell each other, so that they stay one run."""

import io
import json
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime.contract import Scalars, State, Trainer
from tfagents_lab.runtime.storage.snapshot import by_path

_log = logging.getLogger(__name__)


class Status(NamedTuple):
    """What a process tells the others before each update, and once more at its end."""

    steps: int = 0
    episodes: int = 0
    overdue: int = 0  # For a save.
    at_goal: int = 0
    leaving: int = 0
    failed: int = 0
    signal: int = 0
    wants_replay: int = 0  # The chief is saving. It says the rest afterwards.


def agree(trainer: Trainer, own: Status) -> Status:
    """Returns the sum of all processes' steps and episodes, and the greatest of the rest.

    The chief alone decides on a save. The others hear of it here, in the next exchange that they
    come to, and hand over their replay buffers, which no update has changed since.
    """
    if trainer.peers.size == 1:
        return own
    while (status := _combine(trainer.peers, own)).wants_replay:
        for name, array in trainer.replay_arrays().items():
            trainer.peers.send(0, _packed({name: array}))
        trainer.peers.send(0, b"")
    return status


def wait_for_all(trainer: Trainer) -> None:
    """Returns once every process has come this far."""
    agree(trainer, Status())


def others_replay(peers: Peers) -> Iterator[tuple[int, str, np.ndarray]]:
    """Yields to the chief the rank, name and value of each of the others' replay arrays.

    They come one at a time, so a save needs little memory. The others wait until the last is taken.
    """
    _combine(peers, Status(wants_replay=1))
    for rank in range(1, peers.size):
        while message := peers.receive(rank):
            for name, array in _unpacked(message).items():
                yield rank, name, array


def meet(trainer: Trainer, facts: Mapping[str, str]) -> None:
    """Checks that all begin the same run, and gives them the chief's variables."""
    chiefs, *others = map(json.loads, trainer.peers.share(json.dumps(dict(facts)).encode()))
    for rank, theirs in enumerate(others, start=1):
        for name, text in chiefs.items():
            if theirs.get(name) != text:
                raise InputError(
                    f"Process {rank} has {name}={theirs.get(name)}, but the chief has {text}. All "
                    "need the same flags and data, and must be able to read the chief's --run_dir."
                )
    _follow_chief(trainer)


def all_states(peers: Peers, own: Sequence[State]) -> list[State]:
    """Returns every worker's state by its index, given those of this process's workers."""
    if peers.size == 1:
        return list(own)
    states: list[State] = [None] * (peers.size * len(own))
    for rank, leaves in enumerate(_share(peers, tf.nest.flatten(own))):
        states[rank :: peers.size] = tf.nest.pack_sequence_as(own, list(map(tf.constant, leaves)))
    return states


def all_scalars(peers: Peers, own: Sequence[Scalars]) -> list[Scalars]:
    """Returns the scalars of every process, given those of this one."""
    if peers.size == 1:
        return list(own)
    fields = [part for each in own for part in (each.tasks, each.names, each.sums, each.counts)]
    parts = iter(part for message in _share(peers, fields) for part in message)
    return [
        Scalars(tuple(tasks.tolist()), tuple(names.tolist()), sums, counts)
        for tasks, names, sums, counts in zip(parts, parts, parts, parts, strict=True)
    ]


def keep_alike(trainer: Trainer) -> None:
    """Gives all the chief's weights, if equal gradients have not left them equal ones."""
    if (peers := trainer.peers).size == 1:
        return
    weights = (each.numpy().tobytes() for each in trainer.variables() if each.trainable)
    if len(set(peers.gather(sum(map(zlib.crc32, weights))))) > 1:
        if peers.is_chief:
            _log.warning(
                "The processes' weights have drifted apart, and are set to the chief's. Their "
                "processors round differently, or the trainer changes weights without an Updater."
            )
        _follow_chief(trainer)


def _follow_chief(trainer: Trainer) -> None:
    variables = by_path(trainer.variables()).values()
    own = [each.numpy() for each in variables if trainer.peers.is_chief]
    for variable, value in zip(variables, _share(trainer.peers, own)[0], strict=True):
        variable.assign(value)


def _combine(peers: Peers, own: Status) -> Status:
    rows = peers.gather(np.array(own, np.int64))
    return Status(*rows[:, :2].sum(axis=0).tolist(), *rows[:, 2:].max(axis=0).tolist())


def _share(peers: Peers, arrays: Sequence[np.typing.ArrayLike]) -> list[list[np.ndarray]]:
    own = _packed({str(n): array for n, array in enumerate(arrays)})
    return [list(_unpacked(message).values()) for message in peers.share(own)]


def _packed(arrays: Mapping[str, np.typing.ArrayLike]) -> bytes:
    np.savez(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def _unpacked(message: bytes) -> Mapping[str, np.ndarray]:
    return np.lib.npyio.NpzFile(io.BytesIO(message), allow_pickle=False)
