"""The addresses of a cluster's processes, and the kind of socket that each stands for.

An address is `host:port`, or `unix:path` for a socket in a folder.
"""

import contextlib
import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from typing import NamedTuple

_UNIX = "unix:"


class Tcp(NamedTuple):
    """A port that other machines may be able to reach."""

    host: str
    port: int


# A string names a Unix socket. One that begins with a zero byte has no file.
Endpoint = Tcp | str


def is_valid(address: str) -> bool:
    if address.startswith(_UNIX):
        return address.startswith(f"{_UNIX}/")
    match = re.fullmatch(r".+:([1-9]\d{0,4})", address)
    return match is not None and int(match[1]) < 2**16


def on_one_machine(addresses: Sequence[str]) -> bool:
    """Returns whether the addresses alone show that, with no lookup of their names."""
    hosts = {_split(each).host.lower() for each in addresses if not each.startswith(_UNIX)}
    return all(map(_is_loopback, hosts)) or len(hosts) == 1


def endpoints(addresses: Sequence[str]) -> list[Endpoint]:
    """Returns where each process is reached. Those of one machine open no port at all."""
    local = on_one_machine(addresses)

    def endpoint(address: str) -> Endpoint:
        if address.startswith(_UNIX):
            return address.removeprefix(_UNIX)
        return f"\0tfagents_lab/{os.geteuid()}/{address}" if local else _split(address)

    return list(map(endpoint, addresses))


def listen(own: Endpoint, backlog: int) -> socket.socket:
    """Returns a socket that listens on this address alone, wherever that can be reached."""
    if isinstance(own, str):
        return socket.create_server(own, family=socket.AF_UNIX, backlog=backlog)
    with contextlib.suppress(OSError):
        family, *_, place = socket.getaddrinfo(*own, type=socket.SOCK_STREAM)[0]
        if _is_loopback(own.host) or not _is_loopback(str(place[0])):
            return socket.create_server(place, family=family, backlog=backlog)
    # The others reach this name by an address that is not known here. Debian resolves a machine's
    # own name to 127.0.1.1, and a container's or a cloud machine's address may be translated.
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    return socket.create_server(("", own.port), family=family, backlog=backlog, dualstack_ipv6=both)


def dial(endpoint: Endpoint, timeout: float) -> socket.socket:
    if isinstance(endpoint, Tcp):
        return socket.create_connection(endpoint, timeout)
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(timeout)
        connection.connect(endpoint)
        on_failure.pop_all()
    return connection


def _split(address: str) -> Tcp:
    host, _, port = address.rpartition(":")
    return Tcp(host.strip("[]"), int(port))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
