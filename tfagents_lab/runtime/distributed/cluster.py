"""Finds the cluster that a process belongs to, and joins it."""

import collections
import dataclasses
import logging
import os

import tensorflow as tf

from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.plumbing.peers import ALONE, Peers
from tfagents_lab.runtime.distributed import addresses, slurm
from tfagents_lab.runtime.distributed.rendezvous import Rendezvous
from tfagents_lab.runtime.distributed.transport import Transport

_log = logging.getLogger(__name__)

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclasses.dataclass(frozen=True)
class ClusterConfig:
    """The addresses of a run's processes, the chief's first, and which of them this one is."""

    addresses: tuple[str, ...] = ("",)
    rank: int = 0


def find(settings: RunSettings) -> ClusterConfig:
    """Returns the cluster that the environment describes. One of several machines needs trust."""
    if settings.cluster == "slurm":
        source = "--cluster=slurm"
        config = _from_slurm(settings.cluster_port)
    elif settings.cluster == "auto" and os.environ.get("TF_CONFIG", "").strip() not in ("", "{}"):
        source = "TF_CONFIG"
        config = _from_tf_config()
    else:
        return ClusterConfig()
    if not (settings.trust_network or addresses.on_one_machine(config.addresses)):
        raise InputError(
            f"{source} describes a cluster of several machines, so this process would listen on "
            f"{config.addresses[config.rank]}, with no authentication or encryption. Give "
            "--trust_network if all who can reach that port may read and change the run, or "
            "--cluster=none to train alone."
        )
    return config


def join(config: ClusterConfig, timeout: float) -> Peers:
    """Waits for the other processes, and returns the means to exchange arrays with them."""
    names, rank = config.addresses, config.rank
    if len(names) == 1:
        return ALONE
    _log.info("%-12s waiting for %s", "Cluster:", ", ".join(names[:rank] + names[rank + 1 :]))
    try:
        connections = Rendezvous(addresses.endpoints(names), names, rank, timeout).connect()
    except (OSError, UnicodeError) as error:
        raise RunError(
            f"{names[rank]} could not join its cluster: {error}. Check that the address is free, "
            "and that every process starts within --cluster_timeout."
        ) from None
    return Peers(rank, len(names), Transport(connections, timeout).exchange)


def _from_tf_config() -> ClusterConfig:
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
        if others := jobs.keys() - {"chief", "worker"}:
            raise ValueError(f"a run has no use for a job {min(others)}")
        names = (*jobs.get("chief", ()), *jobs.get("worker", ()))
        _check(names)
        if resolver.task_id not in range(len(own := jobs.get(resolver.task_type, ()))):
            raise ValueError("its task is not in its cluster")
        return ClusterConfig(names, names.index(own[resolver.task_id]))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"TF_CONFIG cannot be used: {error}. Its form is {_EXAMPLE}") from None


def _from_slurm(port: int) -> ClusterConfig:
    try:
        config = ClusterConfig(*slurm.tasks(os.environ, port))
        _check(config.addresses)
    except (KeyError, ValueError, OverflowError) as error:
        raise InputError(f"--cluster=slurm needs the variables that srun sets: {error}") from None
    return config


def _check(names: tuple[str, ...]) -> None:
    for name, count in collections.Counter(names).items():
        if count > 1 or not addresses.is_valid(name):
            raise ValueError(f"{name} is not a host:port of its own")
