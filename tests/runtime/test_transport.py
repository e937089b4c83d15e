"""Joining and exchanging over real sockets, with a thread in place of each process."""

import concurrent.futures
import contextlib
import os
import socket
import subprocess
import sys
import time

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

from scripts.local_cluster import private_addresses
from tests.support import sockets
from tfagents_lab.errors import RunError
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime.distributed import addresses, cluster
from tfagents_lab.runtime.distributed.addresses import Tcp
from tfagents_lab.runtime.distributed.rendezvous import Rendezvous
from tfagents_lab.runtime.distributed.transport import Transport

PID = os.getpid()


@pytest.fixture(scope="module")
def pool():
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        yield threads


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [Tcp(*server.getsockname()) for server in held]


def connect(endpoints, rank, timeout=30):
    return Rendezvous(endpoints, "abcd", rank, timeout).connect()


@contextlib.contextmanager
def joined(pool, endpoints, timeout=30):
    size = len(endpoints)
    transports = list(pool.map(lambda n: Transport(connect(endpoints, n), timeout), range(size)))
    try:
        yield [Peers(n, size, each.exchange) for n, each in enumerate(transports)], transports
    finally:
        for transport in transports:
            transport.close()


def new_listeners(before):
    deadline = time.monotonic() + 30
    while not (new := sockets.listening(PID) - before):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return new


@hypothesis.settings(max_examples=20)
@hypothesis.given(st.integers(2, 4), st.sampled_from([0, 1, 3, 1001, 600_000]), st.booleans())
def test_all_get_the_same_bits_of_the_sum_and_each_others_messages(pool, size, count, over_tcp):
    terms = np.random.default_rng(count).standard_normal((size, count), np.float32)
    messages = [bytes([rank]) * (rank * count) for rank in range(size)]

    def take_part(peers):
        own = terms[peers.rank]
        return peers.sum(own), peers.gather(own > 0), peers.share(messages[peers.rank])

    with private_addresses(size) as names:
        endpoints = free_ports(size) if over_tcp else addresses.endpoints(names)
        with joined(pool, endpoints) as (everyone, _):
            results = list(pool.map(take_part, everyone))
    for total, signs, shared in results:
        assert total.tobytes() == results[0][0].tobytes()
        np.testing.assert_allclose(total, terms.sum(axis=0, dtype=float), atol=1e-5)
        assert np.array_equal(signs, terms > 0) and shared == messages


@pytest.mark.parametrize("hosts", [("localhost", "127.0.0.1"), ("[::1]",) * 2, ("node7",) * 2])
def test_processes_of_one_machine_open_no_port(hosts, pool):
    names = tuple(f"{host}:{each.port}" for host, each in zip(hosts, free_ports(2), strict=True))
    listeners, on_network = sockets.listening(PID), sockets.on_network(PID)
    chief = pool.submit(cluster.join, cluster.ClusterConfig(names, 0), 30)
    assert new_listeners(listeners) == {f"@tfagents_lab/{os.geteuid()}/{names[0]}"}
    assert cluster.join(cluster.ClusterConfig(names, 1), 30).size == chief.result().size == 2
    assert sockets.listening(PID) == listeners and sockets.on_network(PID) == on_network


def test_a_port_is_opened_where_it_is_told_and_strangers_hold_nobody_up(pool):
    endpoints, before = free_ports(2), sockets.listening(PID)
    chief = pool.submit(connect, endpoints, 0)
    assert new_listeners(before) == {f"0100007F:{endpoints[0].port:04X}"}
    with contextlib.ExitStack() as stack:
        for said in (b"", b"tfagents", b"GET /healthz HTTP/1.1\r\nHost: lab\r\n\r\n"):
            stack.enter_context(socket.create_connection(endpoints[0])).sendall(said)
        with pytest.raises(ConnectionError, match="a did not answer as a part of this cluster"):
            connect([*endpoints, endpoints[1]], 1)
        with connect(endpoints, 1)[0] as own, chief.result()[1] as chiefs:
            assert chiefs.getpeername() == own.getsockname()
    assert sockets.listening(PID) == before


_AS_A_USER = """
import os, socket, struct, sys
os.seteuid(int(sys.argv[2]))
own = socket.socket(socket.AF_UNIX)
try:
    own.connect(sys.argv[1].replace("@", "\\0"))
    own.sendall(b"tfagents_lab/1" + struct.pack("<3I", 2, 1, 0))
    print("answered" if own.recv(1) else "hung up")
except PermissionError:
    print("kept out")
except ConnectionError:
    print("hung up")
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
@pytest.mark.parametrize(
    ("launched", "user", "result"),
    [(True, 65534, "kept out"), (False, 65534, "hung up"), (False, 0, "answered")],
)
def test_another_user_cannot_join(launched, user, result, pool):
    with private_addresses(2) as private:
        names = private if launched else [f"localhost:{each.port}" for each in free_ports(2)]
        endpoints, before = addresses.endpoints(names), sockets.listening(PID)
        chief = pool.submit(connect, endpoints, 0)
        command = [sys.executable, "-c", _AS_A_USER, *new_listeners(before), str(user)]
        assert subprocess.check_output(command, text=True).strip() == result
        if result != "answered":
            connect(endpoints, 1)[0].close()
        chief.result()[1].close()


@pytest.mark.parametrize(("rank", "absent"), [(0, "b"), (1, "a")])
def test_the_process_that_never_comes_is_named(rank, absent):
    with private_addresses(2) as names, pytest.raises(TimeoutError, match=f"{absent} did not come"):
        connect(addresses.endpoints(names), rank, timeout=0.1)


def test_a_lost_process_fails_this_exchange_and_all_later_ones(pool):
    with joined(pool, free_ports(2)) as (everyone, transports):
        transports[1].close()
        for _ in range(2):
            with pytest.raises(RunError, match="Process 1 of the cluster was lost"):
                everyone[0].gather(1)


def test_a_timeout_ends_the_wait_of_all(pool):
    with joined(pool, free_ports(2), timeout=0.3) as (everyone, _):
        with pytest.raises(RunError, match=r"Process 1 .* within --cluster_timeout"):
            everyone[0].gather(1)
        with pytest.raises(RunError, match="Process 0 of the cluster was lost"):
            everyone[1].gather(1)


def test_a_busy_process_is_not_taken_for_a_lost_one(pool):
    """TCP gives up on data that a receiver leaves unread, so none may be sent to it early."""
    endpoints, large = free_ports(2), bytes(30_000_000)

    def take_part(rank):
        with contextlib.closing(Transport(connect(endpoints, rank), 30, lost_seconds=1)) as own:
            peers = Peers(rank, 2, own.exchange)
            time.sleep(2.5 * rank)
            return peers.gather(np.frombuffer(large, np.uint8)).shape

    assert list(pool.map(take_part, range(2))) == [(2, len(large))] * 2


@pytest.mark.parametrize("other", [np.zeros(3, "float32"), np.zeros(2, "int32")])
def test_arrays_that_differ_in_size_or_type_are_refused(other, pool):
    with joined(pool, free_ports(2)) as (everyone, _):
        theirs = pool.submit(everyone[1].gather, other)
        with pytest.raises(RunError, match="out of step"):
            everyone[0].gather(np.zeros(2, "float32"))
        assert isinstance(theirs.exception(), RunError)
