"""Lists a process's sockets, as `ss -ap` does."""

import contextlib
from pathlib import Path

_TCP_LISTEN = "0A"
_UNIX_LISTEN = "00010000"


def _rows(pid, table, inode_column):
    held = set()
    with contextlib.suppress(OSError):  # The process has ended, or the kernel has no IPv6.
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                held.add(str(descriptor.readlink()))
        rows = map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:])
        return [row for row in rows if f"socket:[{row[inode_column]}]" in held]
    return []


def on_network(pid):
    """The local address of every TCP and UDP socket, listening or not, in the kernel's hex."""
    return {row[1] for table in ("tcp", "tcp6", "udp", "udp6") for row in _rows(pid, table, 9)}


def listening(pid):
    """The hex address of each TCP socket that listens, and the name of each Unix one."""
    ports = {r[1] for table in ("tcp", "tcp6") for r in _rows(pid, table, 9) if r[3] == _TCP_LISTEN}
    return ports | {row[7] for row in _rows(pid, "unix", 6) if row[3] == _UNIX_LISTEN}
