"""A batch of environments in a subprocess, which cannot outlive the process that started it."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from tfagents_lab.envs.host import shared_memory
from tfagents_lab.envs.host.batches import Batch, Call, Stepped
from tfagents_lab.envs.host.infos import Numbers
from tfagents_lab.envs.spaces import Arrays
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing.generators import seed_global_generators

_CLOSING_SECONDS = 0.5
_SERVE = "import sys; sys.path = sys.argv[3:]; from tfagents_lab.envs.host.remote import *; serve()"
# Our end of its input closes however we die. It then kills the group: the server and its children.
_GUARD = f"trap '' INT TERM HUP; cat; sleep {_CLOSING_SECONDS}; kill -KILL 0"


class Remote(Batch):
    """One round trip steps the whole batch, and the caller waits for it without the GIL."""

    def __init__(self, make: Callable[[], Batch]) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._memory = shared_memory.create()
        with theirs:
            # In a group of its own, it is spared the Ctrl+C that tells its owner to save.
            self._server = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), str(self._memory), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), self._memory],
                process_group=0,
            )
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=self._server.pid
        )
        self._connection.send_bytes(cloudpickle.dumps(make))

    def reset(self, seeds: Sequence[int]) -> Arrays:
        return self._call("reset", seeds)

    def step(self, actions: np.ndarray) -> Stepped:
        return self._call("step", actions)

    def latest_numbers(self) -> list[Numbers]:
        return self._call("latest_numbers")

    def call(self, call: Call) -> list[Any]:
        return pickle.loads(self._call("call", cloudpickle.dumps(call)))

    def ask(self, wanted: np.ndarray) -> list[Any]:
        return self._call("ask", wanted)

    def close(self) -> None:
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(_CLOSING_SECONDS)
        os.killpg(self._server.pid, signal.SIGKILL)  # The guard keeps the group's id in use.
        self._server.wait()
        self._guard.communicate()
        os.close(self._memory)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            with contextlib.suppress(ConnectionError):  # Its last words may still be there.
                self._connection.send((method, *arguments))
            result = shared_memory.loads(self._connection.recv_bytes(), self._memory)
        except (EOFError, ConnectionError):
            code = self._server.wait()
            raise RunError(f"its environments' subprocess died, with exit code {code}.") from None
        if isinstance(result, Exception):
            raise result
        return result


def serve() -> None:
    # Schedulers signal every process of a job. Unlike SIG_IGN, a handler is not inherited.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    connection = Connection(int(sys.argv[1]))
    memory = int(sys.argv[2])
    for descriptor in (connection.fileno(), memory):
        os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError, ConnectionError):
        make = connection.recv_bytes()
        try:
            with contextlib.closing(cloudpickle.loads(make)()) as batch:
                while request := _receive(connection):
                    connection.send_bytes(shared_memory.dumps(_answer(batch, *request), memory))
        except Exception as error:
            connection.send_bytes(shared_memory.dumps(_portable(error), memory))


def _answer(batch: Batch, method: str, *arguments: Any) -> Any:
    if method == "call":  # Its caller may catch a failure, so the environments outlive one.
        try:
            return cloudpickle.dumps(batch.call(pickle.loads(*arguments)))
        except Exception as error:
            return _portable(error)
    if method == "reset":
        seed_global_generators(*arguments)
    return getattr(batch, method)(*arguments)


def _portable(error: Exception) -> Exception:
    if isinstance(error, InputError):
        return InputError(str(error))
    trace = "".join(traceback.format_exception(error)).rstrip()
    return RunError(f"in its subprocess:\n{trace}")


def _receive(connection: Connection) -> tuple[Any, ...] | None:
    try:
        return connection.recv()
    except EOFError:
        return None
