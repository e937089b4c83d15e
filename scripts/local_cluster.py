"""Trains on a cluster of N processes on this machine, each on its share of the cores.

scripts/launch_local N --flagfile=pong_ppo [--name=value ...]
"""

import contextlib
import json
import os
import signal
import socket
from collections.abc import Sequence

from tfagents_lab import children, command
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.signals import Stop

_MOST = 64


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
    codes = [children.exit_code(process) for process in processes]
    return next(filter(None, codes), 0)


if __name__ == "__main__":
    command.run(main, __doc__)
