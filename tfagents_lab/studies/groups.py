"""Reads run folders, sorts them by task, and groups those that differ in their seed alone."""

import dataclasses
import json
import logging
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfagents_lab.config import flagfile
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.logs import curves
from tfagents_lab.runtime.storage.folder import RunFolder, decisive_flags
from tfagents_lab.studies import tasks
from tfagents_lab.studies.tasks import Task

_log = logging.getLogger(__name__)

_DEEPEST = 3
_LONGEST_LABEL = 60

Table = dict[str, dict[str, float]]  # By task, and then by metric.


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    folder: RunFolder
    flags: dict[str, str]
    curves: curves.Curves
    evaluation: Table  # Its summary is the task "".
    evaluated_step: int


@dataclasses.dataclass(frozen=True)
class Group:
    label: str
    runs: list[Run]


def read(paths: Sequence[Path]) -> dict[Task, list[Group]]:
    found: dict[Path, None] = {}
    for path in paths:
        if not (below := list(_run_folders(path, _DEEPEST))):
            raise InputError(f"{path}: no run is there. Give a run's folder, or a folder of runs.")
        found |= dict.fromkeys(each.resolve() for each in below)
    root = os.path.commonpath([path.parent for path in found])
    by_task: dict[Task, list[Run]] = defaultdict(list)
    for path in found:
        run = _read(RunFolder(path), str(path.relative_to(root)))
        by_task[tasks.of(run.flags)].append(run)
    return {task: _grouped(runs) for task, runs in by_task.items()}


def _grouped(of_task: Sequence[Run]) -> list[Group]:
    alike: dict[object, list[Run]] = defaultdict(list)
    repeats = Counter[object]()  # Two runs of one seed are not independent.
    for run in of_task:
        decisive = frozenset(decisive_flags(run.flags).items())
        repeats[decisive] += 1
        alike[decisive - {("seed", run.flags.get("seed"))}, repeats[decisive]].append(run)

    names = differing_flags([runs[0] for runs in alike.values()])
    labels = [
        " ".join(f"{name}={runs[0].flags.get(name) or 'none'}" for name in names if name != "seed")
        for runs in alike.values()
    ]
    by_flags = all(0 < len(label) <= _LONGEST_LABEL for label in labels)
    by_flags &= len(set(labels)) == len(labels)
    return [
        Group(label if by_flags else runs[0].name + " and others" * (len(runs) > 1), runs)
        for label, runs in zip(labels, alike.values(), strict=True)
    ]


def differing_flags(runs: Sequence[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.flags)
    return [name for name in names if len({run.flags.get(name) for run in runs}) > 1]


def _run_folders(path: Path, depth: int) -> Iterator[Path]:
    if RunFolder(path).flags.is_file():
        yield path
    elif depth:
        for inner in sorted(path.glob("[!.]*/")):
            yield from _run_folders(inner, depth - 1)


def _read(folder: RunFolder, name: str) -> Run:
    folder.read_record()  # Refuses a newer format.
    flags = {each.name: each.value or "" for each in flagfile.read(folder.flags)}
    if not (logged := curves.read(folder.metrics)):
        _log.warning("%s has no curves: %s has no row that can be read.", name, folder.metrics)
    evaluation: Table = {}
    step = 0
    try:
        report = json.loads(folder.evaluation.read_bytes())
        step = operator.index(report["step"])
        rows = ({"": report["summary"]} | report["tasks"]).items()
        evaluation = {task: {k: float(x) for k, x in row.items()} for task, row in rows}
    except FileNotFoundError:
        pass
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        _log.warning("%s is damaged, and is passed over.", folder.evaluation)
    return Run(name, folder, flags, logged, evaluation, step)
