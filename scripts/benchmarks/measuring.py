"""Runs the real `train` command, and measures its pace and memory from outside."""

import csv
import dataclasses
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

_WARM_UP = 0.2  # The share of a run's steps that is left out of its pace.


@dataclasses.dataclass(frozen=True)
class Measurement:
    steps_per_second: float
    resident_megabytes: list[float]  # Sampled ten times a second.


def train(flags: Sequence[str]) -> Measurement:
    with tempfile.TemporaryDirectory() as run_dir:
        command = [sys.executable, "-m", "tfagents_lab.train", *flags, f"--run_dir={run_dir}"]
        process, resident = subprocess.Popen([*command, "--verbosity=-1"]), []
        while process.poll() is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            resident += [pages * 4096 / 1e6] if pages else []
            time.sleep(0.1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        with Path(run_dir, "metrics.csv").open() as table:
            marks = [(int(row["step"]), float(row["seconds"])) for row in csv.DictReader(table)]
    last = marks[-1]
    first = next(mark for mark in marks if mark[0] >= _WARM_UP * last[0])
    return Measurement((last[0] - first[0]) / (last[1] - first[1]), resident)
