"""Trains on a cluster of N processes on this machine, each on its share of the cores.

scripts/launch_local N --flagfile=pong_ppo [--name=value ...]
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import children
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop

_MOST, _GRACE_SECONDS = 64, 15


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("localhost", 0))) for _ in range(count)
        ]
        return [f"localhost:{server.getsockname()[1]}" for server in servers]


def tf_config(addresses: Sequence[str], rank: int) -> str:
    return json.dumps({"cluster": {"worker": addresses}, "task": {"type": "worker", "index": rank}})


def main(arguments: Sequence[str], stop: Stop) -> int:
    size, *flags = arguments or [""]
    if size in ("-h", "--help"):
        raise commands.HelpRequest("")
    if not (size.isdecimal() and 1 <= int(size) <= _MOST):
        raise InputError(f"Give the number of processes, up to {_MOST}, and then the flags.")
    with command.native_log_muted():
        commands.for_train(flags)  # So that a bad flag gets one message.
    addresses = free_addresses(int(size))
    processes = [
        children.train(
            [*flags, "--cluster=auto"],
            children.cores_of(rank, len(addresses)),
            env=os.environ | {"TF_CONFIG": tf_config(addresses, rank)},
        )
        for rank in range(len(addresses))
    ]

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
