"""Starts `train` commands as child processes, each on its own cores."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1


def cores_of(place: int, places: int) -> list[int]:
    """Returns an equal share of this process's cores, or one shared core if there are too few."""
    cores = sorted(os.sched_getaffinity(0))
    share = max(1, len(cores) // places)
    return [cores[(place * share + n) % len(cores)] for n in range(share)]


def train(flags: Sequence[str], cores: Sequence[int], **options: Any) -> subprocess.Popen[bytes]:
    """Starts a run that hears only signals sent to it, and saves and stops if this process dies."""
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        os.sched_setaffinity(0, cores)
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)

    return subprocess.Popen(
        [sys.executable, "-m", "tfagents_lab.train", *flags],
        stdin=subprocess.DEVNULL,
        preexec_fn=prepare,
        start_new_session=True,
        **options,
    )


def exit_code(child: subprocess.Popen[bytes]) -> int:
    """Waits for the child, and returns its exit code as a shell gives it."""
    return code if (code := child.wait()) >= 0 else 128 - code
