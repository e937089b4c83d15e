"""Runs the real `train` command, or a peer, and measures its pace and memory from outside."""

import csv
import dataclasses
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

_WARM_UP = 0.2  # The share of a run's steps that is left out of its pace.
PEERS_PYTHON = Path(__file__).parents[2] / ".venv-peers" / "bin" / "python"


@dataclasses.dataclass(frozen=True)
class Measurement:
    seconds: float  # From launch to exit.
    rows: list[dict[str, str]]  # Of `metrics.csv`.
    resident_megabytes: list[float]  # Of the main process, sampled ten times a second.

    @property
    def steps_per_second(self) -> float:
        marks = [(int(row["step"]), float(row["seconds"])) for row in self.rows]
        last = marks[-1]
        first = next(mark for mark in marks if mark[0] >= _WARM_UP * last[0])
        return (last[0] - first[0]) / (last[1] - first[1])

    @property
    def start_up_seconds(self) -> float:
        """All the time that the steady pace does not explain: imports, compiling and exit."""
        return self.seconds - int(self.rows[-1]["step"]) / self.steps_per_second

    @property
    def last_return(self) -> float:
        """The mean return of the last tenth, which shows whether it learns at that pace."""
        late = (row for row in self.rows if int(row["step"]) > 0.9 * int(self.rows[-1]["step"]))
        values = (float(row["value"]) for row in late if row["name"] == "Episode Return")
        return statistics.fmean([each for each in values if not math.isnan(each)] or [math.nan])

    def seconds_to(self, score: float) -> float | None:
        """From launch to the first validation that reaches `score`, exit included."""
        before_the_clock = self.seconds - float(self.rows[-1]["seconds"])
        for row in self.rows:
            if row["name"] == "Validation Score" and float(row["value"]) >= score:
                return before_the_clock + float(row["seconds"])
        return None


def train(flags: Sequence[str], run_dir: Path | None = None) -> Measurement:
    return measure([sys.executable, "-m", "tfagents_lab.train", *flags, "--verbosity=-1"], run_dir)


def peer(program: str, flags: Sequence[str]) -> Measurement:
    python = sys.executable if program == "keras_fit" else str(PEERS_PYTHON)
    return measure([python, "-m", f"scripts.benchmarks.peers.{program}", *flags], None)


def measure(command: Sequence[str], run_dir: Path | None = None) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        run_dir = run_dir or Path(scratch)
        started = time.monotonic()
        process = subprocess.Popen([*command, f"--run_dir={run_dir}"])
        resident = []
        while process.poll() is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            resident += [pages * 4096 / 1e6] if pages else []
            time.sleep(0.1)
        seconds = time.monotonic() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        with (run_dir / "metrics.csv").open() as table:
            return Measurement(seconds, list(csv.DictReader(table)), resident)
