"""Reads the tasks of a SLURM job step from the variables that `srun` sets."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")

_MOST = 1024  # As many tasks as a run may have workers.


def tasks(variables: Mapping[str, str], port: int) -> tuple[tuple[str, ...], int]:
    """Returns the address of each task, node by node in SLURM's order, and this task's index.

    A variable that is absent raises a `KeyError`, and one that makes no sense a `ValueError`.
    """
    hosts = _listed(_hosts(variables["SLURM_STEP_NODELIST"]))
    counts = _listed(_counts(variables["SLURM_STEP_TASKS_PER_NODE"]))
    if len(hosts) != len(counts):
        raise ValueError(f"they name {len(hosts)} nodes, but the tasks of {len(counts)}")
    nodes = zip(hosts, counts, strict=True)
    addresses = _listed(f"{host}:{port + n}" for host, count in nodes for n in range(count))
    index = int(variables["SLURM_PROCID"])
    if "SLURM_LOCALID" in variables:  # Under --distribution=cyclic, ids do not go node by node.
        index = sum(counts[: int(variables["SLURM_NODEID"])]) + int(variables["SLURM_LOCALID"])
    if index not in range(len(addresses)):
        raise ValueError(f"this is task {index} of {len(addresses)}")
    return tuple(addresses), index


def _hosts(nodes: str) -> Iterator[str]:
    """Expands a list such as `gpu7,rack[1-2]-n[09-10,12]`."""
    for pattern in re.findall(r"(?:[^,[]|\[[^]]*\])+", nodes):
        pieces = enumerate(re.split(r"\[(.*?)\]", pattern))
        choices = [_listed(_numbers(piece)) if n % 2 else [piece] for n, piece in pieces]
        yield from map("".join, itertools.product(*choices))


def _numbers(ranges: str) -> Iterator[str]:
    for first, _, last in (each.partition("-") for each in ranges.split(",")):
        for number in range(int(first), int(last or first) + 1):
            yield str(number).zfill(len(first))


def _counts(tasks_per_node: str) -> Iterator[int]:
    """Expands a list such as `2(x3),1`."""
    for count, _, nodes in (each.partition("(x") for each in tasks_per_node.split(",")):
        yield from itertools.repeat(int(count), int(nodes.removesuffix(")") or 1))


def _listed(items: Iterable[T]) -> list[T]:
    if len(listed := list(itertools.islice(items, _MOST + 1))) > _MOST:
        raise ValueError(f"they list over {_MOST:,} tasks")
    return listed
