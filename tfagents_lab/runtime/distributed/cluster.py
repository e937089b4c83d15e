"""Finds the cluster that a process belongs to, and joins it.

`MultiWorkerMirroredStrategy` does the transport alone. Variables stay outside its scope, where
workers' threads and compiled graphs use them as they do on one machine.
"""

import concurrent.futures
import contextlib
import dataclasses
import faulthandler
import functools
import logging
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing.peers import ALONE, Peers

_log = logging.getLogger(__name__)

_HEARTBEAT_MILLISECONDS = 20_000
_CONNECTING_SECONDS = 60  # Once all are listening.
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
_resolvers = tf.distribute.cluster_resolver


@dataclasses.dataclass(frozen=True)
class Seat:
    addresses: tuple[str, ...] = ("",)  # The chief's first.
    rank: int = 0


def find(settings: RunSettings) -> Seat:
    if settings.cluster == "slurm":
        return _from_slurm(settings.cluster_port)
    if settings.cluster == "auto" and os.environ.get("TF_CONFIG", "").strip() not in ("", "{}"):
        return _from_tf_config()
    return Seat()


def fitted(settings: RunSettings, size: int) -> RunSettings:
    """With as many workers for each of `size` processes, and no XLA, which cannot exchange."""
    if size == 1:
        return settings
    changes: dict[str, Any] = {"xla": False} if getattr(settings, "xla", False) else {}
    return settings.replaced(workers=size * -(-settings.workers // size), **changes)


@functools.cache  # A process joins once, and may then train several runs.
def join(seat: Seat, timeout: float) -> Peers:
    """Waits for the others. Call it before the process's first op."""
    if len(seat.addresses) == 1:
        return ALONE
    return Peers(seat.rank, len(seat.addresses), _Transport(seat, timeout).all_reduce)


def _from_tf_config() -> Seat:
    try:
        resolver = _resolvers.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
        if others := jobs.keys() - {"chief", "worker"}:
            raise ValueError(f"a run has no use for a job {min(others)}")
        addresses = (*jobs.get("chief", ()), *jobs.get("worker", ()))
        for address in addresses:
            if not re.fullmatch(r".+:[1-9]\d{0,4}", address) or addresses.count(address) > 1:
                raise ValueError(f"{address} is not a host:port of its own")
        if resolver.task_id not in range(len(own := jobs.get(resolver.task_type, ()))):
            raise ValueError("its task is not in its cluster")
        return Seat(addresses, addresses.index(own[resolver.task_id]))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"TF_CONFIG cannot be used: {error}. Its form is {_EXAMPLE}") from None


def _from_slurm(port: int) -> Seat:
    try:
        # `--device` chooses the GPUs. The resolver only needs numbers that leave one for each task.
        tasks = int(os.environ["SLURM_STEP_NUM_TASKS"])
        resolver = _resolvers.SlurmClusterResolver(
            port_base=port, gpus_per_node=tasks, gpus_per_task=1, auto_set_gpu=False
        )
        addresses = resolver.cluster_spec().job_tasks("worker")
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"--cluster=slurm needs the variables that srun sets: {error}") from None
    return Seat(tuple(addresses), resolver.task_id)


class _Transport:
    """It works on a thread of its own, so that a caller who waits can still take signals."""

    def __init__(self, seat: Seat, timeout: float) -> None:
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "cluster")
        self._graphs: dict[tuple[int, np.dtype], Callable[..., tf.Tensor]] = {}
        self._lost: RunError | None = None
        self._timeout = timeout
        try:
            _wait_for_all(seat, timeout)
            with _without_the_gil(_CONNECTING_SECONDS):
                self._strategy = self._thread.submit(_connect, seat).result()
        except (OSError, OverflowError, tf.errors.OpError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise RunError(
                f"{seat.addresses[seat.rank]} could not join its cluster: {cause}. Check that the "
                "port is free, and that every process starts within --cluster_timeout."
            ) from None

    def all_reduce(self, values: np.ndarray) -> np.ndarray:
        if self._lost is None:
            try:
                # The strategy's own timeout would leave a sleeping thread for each exchange.
                return self._thread.submit(self._sum, values).result(self._timeout)
            except TimeoutError:
                cause = "did not answer within --cluster_timeout"
                context.context().abort_collective_ops(tf.errors.DEADLINE_EXCEEDED, cause)
            except tf.errors.OpError:
                cause = "was lost"
            self._lost = RunError(f"Another process of the cluster {cause}. See its log.")
        raise self._lost

    def _sum(self, values: np.ndarray) -> np.ndarray:
        def reduce(own: tf.Tensor) -> tf.Tensor:
            with self._strategy.scope():
                return self._strategy.reduce("SUM", own, axis=None)

        if (key := (values.size, values.dtype)) not in self._graphs:  # A collective has one shape.
            run = tf.function(reduce, autograph=False)
            self._graphs[key] = run.get_concrete_function(tf.TensorSpec(values.shape, values.dtype))
        return self._graphs[key](tf.constant(values)).numpy()


def _wait_for_all(seat: Seat, timeout: float) -> None:
    """Until each is listening. TensorFlow would wait deaf to signals, and not say for whom."""
    others = [address for rank, address in enumerate(seat.addresses) if rank != seat.rank]
    _log.info("%-12s waiting for %s", "Cluster:", ", ".join(others))
    deadline, both = time.monotonic() + timeout, socket.has_dualstack_ipv6()
    family, own = socket.AF_INET6 if both else socket.AF_INET, _parts(seat.addresses[seat.rank])
    with socket.create_server(("", own[1]), family=family, backlog=4096, dualstack_ipv6=both):
        while others:
            try:
                socket.create_connection(_parts(others[0]), timeout=5).close()
                others.pop(0)
            except OSError as error:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{others[0]} did not come ({error})") from None
                time.sleep(0.1)


def _parts(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


@contextlib.contextmanager
def _without_the_gil(timeout: float) -> Iterator[None]:
    """Connecting holds it, so signals and the deadline end the process in their own ways."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in numbers if main}
    for number in (number for number, handler in handlers.items() if callable(handler)):
        signal.signal(number, signal.SIG_DFL)
    faulthandler.dump_traceback_later(timeout, file=2, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        for number, handler in handlers.items():  # TensorFlow has put its own on SIGTERM.
            signal.signal(number, handler)


def _connect(seat: Seat) -> Any:
    # The strategy would set this service up itself, with timeouts of its own.
    context.context().configure_coordination_service(
        service_type="standalone",
        service_leader="/job:worker/replica:0/task:0",
        cluster_register_timeout_in_ms=1000 * (_CONNECTING_SECONDS - 10),
        heartbeat_timeout_in_ms=_HEARTBEAT_MILLISECONDS,
    )
    resolver = _resolvers.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": list(seat.addresses)}),
        task_type="worker",
        task_id=seat.rank,
        num_accelerators={},  # One replica for each process, on its CPU.
    )
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except RuntimeError:
        raise InputError("A cluster needs a new process: TensorFlow is already set up.") from None
