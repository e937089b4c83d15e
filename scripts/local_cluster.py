"""Trains on a cluster of N processes on this machine, each on its share of the cores.

scripts/launch_local N --flagfile=pong_ppo [--name=value ...]
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import children
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop

_MOST = 64
_GRACE_SECONDS = 15
_LONGEST_FOLDER = 70  # A socket's whole path may have 107 bytes.


@contextlib.contextmanager
def private_addresses(count: int) -> Iterator[list[str]]:
    """Yields sockets in a new folder, which no other user can enter."""
    parent = None if len(tempfile.gettempdirb()) <= _LONGEST_FOLDER else "/tmp"
    with tempfile.TemporaryDirectory(prefix="tfagents_lab-", dir=parent) as folder:
        yield [f"unix:{folder}/{rank}" for rank in range(count)]


def tf_config(addresses: Sequence[str], rank: int) -> str:
    return json.dumps({"cluster": {"worker": addresses}, "task": {"type": "worker", "index": rank}})


def main(arguments: Sequence[str], stop: Stop) -> int:
    size, *flags = arguments or [""]
    if size in ("-h", "--help"):
        raise commands.HelpRequest("")
    if not (size.isdecimal() and 1 <= int(size) <= _MOST):
        raise InputError(f"Give the number of processes, up to {_MOST}, and then the flags.")
    sys.path.insert(0, str(Path.cwd()))  # As under `python -m`, for a user's own modules.
    with command.native_log_muted():
        commands.for_train(flags)  # So that a bad flag gets one message.
    with private_addresses(int(size)) as addresses:
        return _supervise(_start(addresses, flags))


def _start(addresses: Sequence[str], flags: Sequence[str]) -> list[subprocess.Popen[bytes]]:
    return [
        children.train(
            [*flags, "--cluster=auto"],
            children.cores_of(rank, len(addresses)),
            env=os.environ | {"TF_CONFIG": tf_config(addresses, rank)},
        )
        for rank in range(len(addresses))
    ]


def _supervise(processes: Sequence[subprocess.Popen[bytes]]) -> int:
    """Passes signals on, and returns the exit code of the first process that fails, or else 0."""

    def forward(number: int, _: object) -> None:
        for process in processes:
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)
    while None in (codes := [process.poll() for process in processes]) and not any(codes):
        time.sleep(0.1)
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:  # After a failure, one may still be waiting for the rest to come.
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.terminate()
            process.wait()
    failed = (process for process, code in zip(processes, codes, strict=True) if code)
    return next(map(children.exit_code, failed), 0)


if __name__ == "__main__":
    command.run(main, __doc__)
