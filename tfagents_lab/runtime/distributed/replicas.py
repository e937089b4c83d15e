"""What the processes of a cluster tell each other, so that they stay one run."""

import contextlib
import io
import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime.contract import Scalars, State, Trainer
from tfagents_lab.runtime.storage.snapshot import by_path

_log = logging.getLogger(__name__)


class Word(NamedTuple):
    """What a process says before each update, and once more at its end."""

    steps: int = 0
    episodes: int = 0
    overdue: int = 0  # For a save.
    at_goal: int = 0
    leaving: int = 0
    failed: int = 0
    signal: int = 0


def agree(peers: Peers, own: Word) -> Word:
    """The sum of all steps and episodes, and the greatest of the rest."""
    if peers.size == 1:
        return own
    words = peers.gather(np.array(own, np.int64))
    return Word(*words[:, :2].sum(axis=0).tolist(), *words[:, 2:].max(axis=0).tolist())


def wait_for_all(peers: Peers) -> None:
    """After it, this process may exit, and no other is cut off in an earlier exchange."""
    peers.gather(0)
    with contextlib.suppress(RunError):  # The first to leave may take its last bytes along.
        peers.gather(0)


def meet(trainer: Trainer, facts: Mapping[str, str]) -> None:
    """Checks that all begin the same run, and gives them the chief's variables."""
    chiefs, *others = map(json.loads, trainer.peers.share(json.dumps(dict(facts)).encode()))
    for rank, theirs in enumerate(others, start=1):
        for name, text in chiefs.items():
            if theirs.get(name) != text:
                wait_for_all(trainer.peers)
                raise InputError(
                    f"Process {rank} has {name}={theirs.get(name)}, but the chief has {text}. All "
                    "need the same flags and data, and must be able to read the chief's --run_dir."
                )
    _follow_chief(trainer)
    wait_for_all(trainer.peers)


def all_states(peers: Peers, own: Sequence[State]) -> list[State]:
    """Every worker's by its index, from those of this process's workers."""
    if peers.size == 1:
        return list(own)
    states: list[State] = [None] * (peers.size * len(own))
    for rank, leaves in enumerate(_share(peers, tf.nest.flatten(own))):
        states[rank :: peers.size] = tf.nest.pack_sequence_as(own, list(map(tf.constant, leaves)))
    return states


def all_scalars(peers: Peers, own: Sequence[Scalars]) -> list[Scalars]:
    if peers.size == 1:
        return list(own)
    fields = [part for each in own for part in (each.tasks, each.names, each.sums, each.counts)]
    parts = iter(part for message in _share(peers, fields) for part in message)
    return [
        Scalars(tuple(tasks.tolist()), tuple(names.tolist()), sums, counts)
        for tasks, names, sums, counts in zip(parts, parts, parts, parts, strict=True)
    ]


def keep_alike(trainer: Trainer) -> None:
    """Equal gradients should have left the processes equal weights. This makes sure."""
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


def _share(peers: Peers, arrays: Sequence[np.typing.ArrayLike]) -> list[list[np.ndarray]]:
    np.savez(own := io.BytesIO(), *arrays)
    messages = peers.share(own.getvalue())
    return [list(np.lib.npyio.NpzFile(io.BytesIO(each)).values()) for each in messages]
