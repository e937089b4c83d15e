"""Carries arrays between the processes of a cluster, and notices when one of them is lost.

Nothing that arrives is interpreted: it only fills an array that the receiver has made for it.
"""

import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.errors import RunError

_LOST_SECONDS = 20  # For so long a machine may be silent, or a process suspended.
_TICK_SECONDS = 0.25
_HEADER = struct.Struct("<4sQ4sQ")  # The type and size of what is sent, and of what is expected.
_NOTHING = np.zeros(0, np.uint8)


class Credentials(NamedTuple):
    """The other end of a Unix socket, as the kernel vouches for it."""

    process: int
    user: int
    group: int


def credentials(connection: socket.socket) -> Credentials:
    layout = struct.Struct("iII")
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
    return Credentials(*layout.unpack(packed))


class Transport:
    """A connection to each other process, by its rank. After one failure, all are closed.

    It waits in Python, so the main thread still takes signals.
    """

    def __init__(
        self,
        connections: Mapping[int, socket.socket],
        timeout: float,
        lost_seconds: int = _LOST_SECONDS,
    ) -> None:
        self._connections = connections
        self._timeout = timeout
        self._lost_seconds = lost_seconds
        self._failure = ""
        self._turn = threading.Lock()
        for connection in connections.values():
            connection.setblocking(False)
            if connection.family != socket.AF_UNIX:
                _watch_machine(connection, lost_seconds)
        os.register_at_fork(after_in_child=self.close)  # Or a child would hide this one's death.

    def exchange(self, sent: Mapping[int, np.ndarray], received: Mapping[int, np.ndarray]) -> None:
        """Sends these flat arrays to those ranks, and fills those from them, all at once."""
        with self._turn:
            if not self._failure:
                try:
                    self._shake_hands(sent, received)
                    self._move(sent, received)
                    return
                except _Trouble as trouble:
                    self._fail(f"Process {trouble.rank} of the cluster {trouble.what}")
                except BaseException:  # The others are left with half a message.
                    self._fail("An exchange with the cluster was interrupted.")
                    raise
            raise RunError(self._failure)

    def close(self) -> None:
        self._failure = self._failure or "This process has left its cluster."
        for connection in self._connections.values():
            connection.close()

    def _fail(self, message: str) -> None:
        self._failure = message
        self.close()

    def _shake_hands(
        self, sent: Mapping[int, np.ndarray], received: Mapping[int, np.ndarray]
    ) -> None:
        """Waits until the others are ready for these very arrays.

        So no large array waits at a process that is busy, which TCP would take for a lost one.
        """
        pairs = {n: (sent.get(n, _NOTHING), received.get(n, _NOTHING)) for n in {*sent, *received}}
        theirs = {rank: bytearray(_HEADER.size) for rank in pairs}
        self._move({rank: _header(*pair) for rank, pair in pairs.items()}, theirs)
        for rank, pair in pairs.items():
            if theirs[rank] != _header(*reversed(pair)):
                raise _Trouble(
                    rank,
                    "is out of step. Every process needs the same code, and a trainer must update "
                    "equally often in each.",
                )

    def _move(
        self,
        sent: Mapping[int, np.ndarray | bytes],
        received: Mapping[int, np.ndarray | bytearray],
    ) -> None:
        outgoing = _views(sent)
        incoming = _views(received)
        # Ticks are counted, and not the clock, so that a job may be suspended as a whole.
        silent = suspended = 0.0
        while True:
            self._advance(outgoing, socket.socket.send)
            self._advance(incoming, socket.socket.recv_into)
            if not (outgoing or incoming):
                return
            if self._wait(outgoing, incoming):
                silent = suspended = 0.0
                continue
            awaited = sorted({*outgoing, *incoming})
            halted = [rank for rank in awaited if _is_suspended(self._connections[rank])]
            silent += _TICK_SECONDS
            suspended = suspended + _TICK_SECONDS if halted else 0.0
            if suspended >= self._lost_seconds:
                raise _Lost(halted[0])
            if silent >= self._timeout:
                raise _Trouble(awaited[0], "did not answer within --cluster_timeout. See its log.")

    def _advance(
        self, views: dict[int, memoryview], move: Callable[[socket.socket, memoryview], int]
    ) -> None:
        """Moves as many bytes as need no waiting, and keeps what is left of each view."""
        for rank, view in list(views.items()):
            try:
                count = move(self._connections[rank], view)
            except BlockingIOError:
                continue
            except OSError:
                count = 0
            if not count:
                raise _Lost(rank)
            views[rank] = view[count:]
            if count == len(view):
                del views[rank]

    def _wait(self, outgoing: Collection[int], incoming: Collection[int]) -> bool:
        """Returns whether any of these connections became ready within a tick."""
        poll = select.poll()
        for rank in {*outgoing, *incoming}:
            events = select.POLLOUT * (rank in outgoing) | select.POLLIN * (rank in incoming)
            poll.register(self._connections[rank], events)
        return bool(poll.poll(1000 * _TICK_SECONDS))


class _Trouble(Exception):
    def __init__(self, rank: int, what: str) -> None:
        self.rank = rank
        self.what = what


class _Lost(_Trouble):
    def __init__(self, rank: int) -> None:
        super().__init__(rank, "was lost. See its log.")


def _header(sent: np.ndarray, expected: np.ndarray) -> bytes:
    return _HEADER.pack(
        sent.dtype.str.encode(), sent.size, expected.dtype.str.encode(), expected.size
    )


def _views(buffers: Mapping[int, Any]) -> dict[int, memoryview]:
    return {rank: memoryview(each).cast("B") for rank, each in buffers.items() if len(each)}


def _watch_machine(connection: socket.socket, seconds: int) -> None:
    """Has the kernel probe the other machine, which answers however busy its process is."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in {
        socket.TCP_NODELAY: 1,
        socket.TCP_KEEPIDLE: max(1, seconds // 4),
        socket.TCP_KEEPINTVL: 1,
        socket.TCP_USER_TIMEOUT: 1000 * seconds,
    }.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def _is_suspended(connection: socket.socket) -> bool:
    """Returns whether a signal has stopped the process at the other end, if it is in sight."""
    if connection.family != socket.AF_UNIX:
        return False
    try:
        status = Path(f"/proc/{credentials(connection).process}/status").read_bytes()
    except OSError:
        return False
    return b"\nState:\tT" in status
