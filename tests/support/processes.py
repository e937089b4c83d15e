"""The commands, run as a user runs them."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROBE = "--trainer=tests.support.probe:Probe"


def command_line(name, *flags):
    return [sys.executable, "-m", f"tfagents_lab.{name}", *map(str, flags)]


def environment():
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return inherited | {"PYTHONPATH": str(ROOT)}


def run(name, *flags, **options):
    return subprocess.run(
        command_line(name, *flags),
        env=environment(),
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


def descendants(pid):
    """The name of each, by its id."""
    found = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            found |= {child: Path(f"/proc/{child}/comm").read_text().strip(), **descendants(child)}
    return found


def survivors(pids):
    """Those that are still alive after five seconds."""

    def alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 5
    while (left := list(filter(alive, pids))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


class Live:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def stop(self, number, group=False, timeout=5):
        """The exit code, which must come within `timeout` seconds."""
        (os.killpg if group else os.kill)(self.process.pid, number)
        return self.process.wait(timeout=timeout)


def started(name, *flags):
    return live(command_line(name, *flags))


@contextlib.contextmanager
def live(command, **variables):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            command,
            env=environment() | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield Live(process, log)
        finally:
            process.kill()
            process.wait()
