"""Reads a run's `metrics.csv` back."""

import contextlib
import csv
import logging
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_log = logging.getLogger(__name__)

VALIDATION = "Validation Score"


class Point(NamedTuple):
    step: int
    seconds: float
    value: float


Curves = dict[str, dict[str, list[Point]]]  # By the scalar's name, and then by task.


def read(path: Path) -> Curves:
    """Reads all finite points, even while the run is still writing."""
    curves: Curves = defaultdict(lambda: defaultdict(list))
    unreadable: list[int] = []
    with (
        contextlib.suppress(OSError, csv.Error),
        path.open(encoding="utf-8", errors="replace") as table,
    ):
        whole_lines = (line for line in table if line.endswith("\n"))
        for number, row in enumerate(csv.reader(whole_lines), start=1):
            try:
                step, seconds, task, name, value = row
                point = Point(int(step), float(seconds), float(value))
            except ValueError:
                unreadable += [number] * (number > 1 and any(row))
                continue
            if math.isfinite(point.seconds + point.value):
                curves[name][task].append(point)
    if unreadable:
        _log.warning(
            "%s: passing over %d row(s) that are not step,seconds,task,name,value, from row %d.",
            path,
            len(unreadable),
            unreadable[0],
        )
    return {name: dict(tasks) for name, tasks in curves.items()}
