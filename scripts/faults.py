"""Puts each shipped flag file, shrunk, through signals, a cut checkpoint and a failing disk."""

import argparse
import collections
import concurrent.futures
import contextlib
import functools
import itertools
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from tests.support import processes
from tests.support.small import SHORT, Small
from tfagents_lab.config import flagfile
from tfagents_lab.runtime.logs import curves
from tfagents_lab.runtime.storage.folder import RunFolder

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
_PATIENCE, _TO_STOP = 180, 60  # Seconds, after which it is a hang.
# A save and a summary after every update, so that a random moment often falls inside one.
_BUSY = SHORT | {"steps": 1e9, "checkpoint_every": 1, "summary_every": 1, "validate_every": 500}
_BUSY |= {"keep_checkpoints": 3, "cluster": "none"}


class Breach(Exception):
    """Of a promise."""


def require(condition: object, promise: str) -> None:
    if not condition:
        raise Breach(promise)


class Victim:
    """One run, which every launch resumes."""

    def __init__(self, flags: list[str], folder: Path, seed: str) -> None:
        self.faults: list[str] = []
        self.output: list[str] = []  # Of the last launch.
        self._flags = [*flags, f"--run_dir={folder}"]
        self._folder = RunFolder(folder)
        self._random = random.Random(seed)
        self._safe_step = 0

    def suffer_all(self) -> None:
        early = self._random.choice(_SIGNALS)
        faults: list[Callable[[], None]] = [self._fill_disk, lambda: self._signal(early, True)]
        faults += [functools.partial(self._signal, number) for number in _SIGNALS]
        self._random.shuffle(faults)
        cut_after = self._random.randrange(1, len(faults))
        for index, fault in enumerate(faults):
            fault()
            self._check_folder()
            if index == cut_after:
                self._cut_newest()
        with self._launched(f"--steps={self._steps()[-1] + 1}") as process:
            require(process.wait(_PATIENCE) == 0, "the last resume finishes")
        self._check_folder()

    def _signal(self, number: signal.Signals, early: bool = False) -> None:
        self.faults.append(number.name + " in start-up" * early)
        with self._launched() as process:
            if not early:
                self._wait_for_saves(process)
            time.sleep(self._random.uniform(0, 6 if early else 1))
            self._note_family(process)
            # A terminal signals the whole group. The system kills one process.
            (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
            code = process.wait(_TO_STOP)
        fitting = code in (128 + number, -number) or self._hit_python_itself()
        require(fitting, f"{number.name} gives its exit code, not {code}")
        if number != signal.SIGKILL and not early:
            last = max(
                p.step for p in curves.read(self._folder.metrics)["Steps per Second"]["global"]
            )
            record = self._folder.read_record()
            require(record["status"] == "interrupted", "the status is recorded")
            require(last == record["step"] == self._steps()[-1], "a signal saves all that was done")

    def _fill_disk(self) -> None:
        self.faults.append("failing disk")
        with self._launched() as process:
            self._wait_for_saves(process)
            time.sleep(self._random.uniform(0, 1))
            self._note_family(process)
            size = self._random.choice((0, 300, 3000))  # No file can now grow past it.
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
            code = process.wait(_TO_STOP)
        require(code == 1 and "Cannot write" in "".join(self.output), "a failed write is named")

    def _cut_newest(self) -> None:
        self.faults.append("cut checkpoint")
        *_, self._safe_step, newest = self._steps()
        file = self._random.choice(sorted(self._folder.checkpoints.glob(f"*-{newest}.*")))
        os.truncate(file, self._random.randrange(file.stat().st_size))

    @contextlib.contextmanager
    def _launched(self, *more: str) -> Iterator[subprocess.Popen[str]]:
        self._family: set[int] = set()
        process = subprocess.Popen(
            processes.command_line("train", *self._flags, *more),
            env=processes.environment(),
            stdout=subprocess.PIPE,  # Not a file, which the failing disk would hit too.
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.output = []
        reader = threading.Thread(target=self.output.extend, args=[process.stdout], daemon=True)
        reader.start()
        try:
            yield process
        except subprocess.TimeoutExpired:
            raise Breach("it never hangs") from None
        finally:
            process.kill()
            process.wait()
            reader.join(5)
        require(not processes.survivors(self._family), "no process is orphaned")
        clean = "Traceback" not in "".join(self.output)
        require(clean or self._hit_python_itself(), "there is no traceback")
        for line in (line for line in self.output if "resuming at step" in line):
            step = int(line.rpartition(" ")[2].replace(",", ""))
            require(step >= self._safe_step, "it resumes at the last whole save")

    def _hit_python_itself(self) -> bool:
        """Ctrl+C, before the interpreter had reached the line that installs our handler."""
        return self.faults[-1] == "SIGINT in start-up" and "KeyboardInterrupt\n" in self.output

    def _wait_for_saves(self, process: subprocess.Popen[str]) -> None:
        before = max(self._steps(), default=0)
        deadline = time.monotonic() + _PATIENCE
        while sum(step > before for step in self._steps()) < 2:
            require(process.poll() is None and time.monotonic() < deadline, "it trains on")
            time.sleep(0.02)

    def _note_family(self, process: subprocess.Popen[str]) -> None:
        with contextlib.suppress(OSError):  # One has just ended.
            self._family |= processes.descendants(process.pid).keys()

    def _steps(self) -> list[int]:
        indices = self._folder.checkpoints.glob("checkpoint-*.index")
        return sorted(int(path.stem.removeprefix("checkpoint-")) for path in indices)

    def _check_folder(self) -> None:
        newest = max(self._steps(), default=0)
        require(newest >= self._safe_step, "no save is lost")
        if "start-up" not in self.faults[-1]:  # Or else a cut one may still be there.
            self._safe_step = newest
        logged = curves.read(self._folder.metrics).values()
        lines = [[point.step for point in points] for tasks in logged for points in tasks.values()]
        boards = collections.defaultdict(list)
        for path in sorted(self._folder.summaries.rglob("events.out.*")):
            for event in LegacyEventFileLoader(str(path)).Load():
                for value in event.summary.value:
                    boards[path.parent, value.tag].append(event.step)
        for steps in (*lines, *boards.values()):
            require(all(a <= b for a, b in itertools.pairwise(steps)), "no curve doubles back")


def soak(name: str, seed: int) -> tuple[list[str], str]:
    """The faults that it met, and the first breach, if any."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = Small(Path(scratch)).flags(name, **_BUSY)
        victim = Victim(flags, Path(scratch, "run"), f"{seed} {name}")
        try:
            victim.suffer_all()
        except Breach as promise:
            return victim.faults, f"{promise}\n{''.join(victim.output[-30:])}"
        return victim.faults, ""


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("flagfiles", nargs="*", default=flagfile.shipped())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parallel", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    counts = collections.Counter[str]()
    breaches = 0
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(arguments.parallel, context) as pool:
        results = pool.map(soak, arguments.flagfiles, itertools.repeat(arguments.seed))
        for name, (faults, breach) in zip(arguments.flagfiles, results, strict=True):
            counts.update(faults)
            breaches += bool(breach)
            print(
                f"{name}: {', '.join(faults)}: " + (f"BROKEN: {breach}" if breach else "kept"),
                flush=True,
            )
    print(f"{counts.total()} faults, {breaches} broken promises: {dict(sorted(counts.items()))}")
    return int(breaches > 0)


if __name__ == "__main__":
    sys.exit(main())
