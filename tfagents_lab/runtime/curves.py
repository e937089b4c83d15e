"""Reads a run's `metrics.csv` back."""

import contextlib
import csv
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

VALIDATION = "Validation Score"


class Point(NamedTuple):
    step: int
    seconds: float
    value: float


Curves = dict[str, dict[str, list[Point]]]  # By the scalar's name, and then by task.


def read(path: Path) -> Curves:
    """All finite points. The run may still be writing."""
    curves: Curves = defaultdict(lambda: defaultdict(list))
    with (
        contextlib.suppress(OSError, csv.Error),
        path.open(encoding="utf-8", errors="replace") as table,
    ):
        for row in csv.reader(table):
            with contextlib.suppress(ValueError):  # The header, or a row that was cut short.
                step, seconds, task, name, value = row
                if math.isfinite((point := Point(int(step), float(seconds), float(value))).value):
                    curves[name][task].append(point)
    return {name: dict(tasks) for name, tasks in curves.items()}
