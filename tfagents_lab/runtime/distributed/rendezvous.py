"""Connects each process of a cluster to every other. Nothing listens once they have all come."""

import contextlib
import os
import selectors
import socket
import struct
import time
from collections.abc import Sequence
from pathlib import Path

from tfagents_lab.runtime.distributed import addresses
from tfagents_lab.runtime.distributed.addresses import Endpoint
from tfagents_lab.runtime.distributed.transport import credentials

_PROTOCOL = b"tfagents_lab/1"
_GREETING = struct.Struct(f"<{len(_PROTOCOL)}s3I")  # Then the cluster's size, and from and to whom.
_DIAL_SECONDS = 5
_RETRY_SECONDS = 0.05
_MOST_STRANGERS = 64  # Connections that have not yet said who they are.


class Rendezvous:
    """One process's part: it calls those of lower rank, and is called by the rest.

    `names` are the addresses as the user wrote them, for messages.
    """

    def __init__(
        self, endpoints: Sequence[Endpoint], names: Sequence[str], rank: int, timeout: float
    ) -> None:
        self._endpoints = endpoints
        self._names = names
        self._rank = rank
        self._size = len(endpoints)
        self._deadline = time.monotonic() + timeout
        self._connections: dict[int, socket.socket] = {}

    def connect(self) -> dict[int, socket.socket]:
        """Returns a connection to each other process by its rank, or raises an `OSError`."""
        own = self._endpoints[self._rank]
        with addresses.listen(own, self._size + _MOST_STRANGERS) as server:
            try:
                for rank in range(self._rank):
                    self._call(rank)
                self._answer_all(server)
            except BaseException:
                for connection in self._connections.values():
                    connection.close()
                raise
            finally:
                if isinstance(own, str) and own.startswith("/"):
                    Path(own).unlink(missing_ok=True)
        return self._connections

    def _call(self, rank: int) -> None:
        connection = self._connections[rank] = self._dial(rank)
        if not _is_own_user(connection):
            raise ConnectionError(f"{self._names[rank]} belongs to another user")
        connection.settimeout(max(_RETRY_SECONDS, self._deadline - time.monotonic()))
        reply = b""
        with contextlib.suppress(OSError), connection.makefile("rb", buffering=0) as stream:
            connection.sendall(self._greeting(self._rank, rank))
            while part := stream.read(_GREETING.size - len(reply)):
                reply += part
        if reply != self._greeting(rank, self._rank):
            raise ConnectionError(f"{self._names[rank]} did not answer as a part of this cluster")

    def _dial(self, rank: int) -> socket.socket:
        while True:
            try:
                return addresses.dial(self._endpoints[rank], _DIAL_SECONDS)
            except OSError as error:
                if time.monotonic() > self._deadline:
                    raise TimeoutError(f"{self._names[rank]} did not come ({error})") from None
                time.sleep(_RETRY_SECONDS)

    def _answer_all(self, server: socket.socket) -> None:
        """Waits for all of higher rank. A stranger, such as a health check, holds nobody up."""
        heard: dict[socket.socket, bytes] = {}  # What each caller has said so far, oldest first.
        server.setblocking(False)
        try:
            while absent := [
                n for n in range(self._rank + 1, self._size) if n not in self._connections
            ]:
                if (remaining := self._deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"{self._names[absent[0]]} did not come")
                for ready in _readable([*heard, server], remaining):
                    if ready is server:
                        self._accept(server, heard)
                    elif ready in heard:
                        self._hear(ready, heard, absent)
        finally:
            for stranger in heard:
                stranger.close()

    def _accept(self, server: socket.socket, heard: dict[socket.socket, bytes]) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):  # It has left again.
            caller = server.accept()[0]
            if not _is_own_user(caller):
                caller.close()
                return
            caller.setblocking(False)
            heard[caller] = b""
        if len(heard) > self._size + _MOST_STRANGERS:
            del heard[oldest := next(iter(heard))]
            oldest.close()

    def _hear(
        self, caller: socket.socket, heard: dict[socket.socket, bytes], absent: list[int]
    ) -> None:
        """Reads on in a caller's greeting. Once that is whole, it is answered or hung up on."""
        said = heard.pop(caller)
        with contextlib.suppress(OSError):
            part = caller.recv(_GREETING.size - len(said))
            said += part
            if part and len(said) < _GREETING.size:
                heard[caller] = said
                return
            for rank in absent:
                if said == self._greeting(rank, self._rank):
                    caller.sendall(self._greeting(self._rank, rank))
                    self._connections[rank] = caller
                    absent.remove(rank)
                    return
        caller.close()

    def _greeting(self, sender: int, receiver: int) -> bytes:
        return _GREETING.pack(_PROTOCOL, self._size, sender, receiver)


def _readable(sockets: Sequence[socket.socket], timeout: float) -> list[socket.socket]:
    with selectors.PollSelector() as selector:
        for each in sockets:
            selector.register(each, selectors.EVENT_READ, each)
        return [key.data for key, _ in selector.select(timeout)]


def _is_own_user(connection: socket.socket) -> bool:
    """Returns False for another user's end of a Unix socket. A network tells of no users."""
    return connection.family != socket.AF_UNIX or credentials(connection).user == os.geteuid()
