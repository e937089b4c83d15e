"""Runs a sweep's trials as `train` commands, several at a time."""

import collections
import logging
import os
import shlex
import signal
import subprocess
import time
from typing import NamedTuple

from tfagents_lab.config.sweep import Sweep
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.io import files
from tfagents_lab.plumbing import children, extras
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.studies.trials import Job, Trial, Trials

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_RANKS_SHOWN = 10


class _Running(NamedTuple):
    trial: Trial
    job: Job
    process: subprocess.Popen[bytes]


def run(sweep: Sweep, stop: Stop) -> bool:
    """Runs a sweep, and returns whether it came to its end. Raises then, if any run failed."""
    if sweep.searching:
        extras.require("optuna", "search")
    if RunFolder(sweep.folder).record.exists():
        raise InputError(f"--sweep_dir={sweep.folder} holds a run. Choose another folder.")
    Trials(sweep)  # So that bad flags leave no folder behind.
    with files.locked(sweep.folder, "sweep_dir"):
        trials = Trials(sweep)
        stop.saving = True
        trials.write_overview()
        _log.info("%-12s tensorboard --logdir=%s", "TensorBoard:", shlex.quote(str(sweep.folder)))
        failures = _run_all(sweep, trials, stop)
        trials.write_overview()
    if stop.signal:
        _log.info("Stopped %s, with every run saved. The same command resumes.", stop.cause)
        return False
    for trial in trials.ranked()[:_RANKS_SHOWN]:
        flags = shlex.join(f"--{name}={text}" for name, text in trial.point.items())
        _log.info("validation %10.4g  %s  %s", trial.score, flags, trial.jobs[0].folder.path)
    _log.info("Next: python -m tfagents_lab.report %s", shlex.quote(str(sweep.folder)))
    if failures:
        raise RunError(f"{failures} run(s) failed. The same command tries them again.")
    return True


def _run_all(sweep: Sweep, trials: Trials, stop: Stop) -> int:
    """Runs every job that is not done, and returns how many failed."""
    waiting = collections.deque((t, job) for t in trials.all for job in t.jobs if not job.is_done())
    unborn = max(0, sweep.settings.trials - len(trials.all)) * sweep.searching
    most = max(1, len(waiting) + unborn * len(sweep.settings.seeds))
    places = min(sweep.settings.parallel or len(os.sched_getaffinity(0)), most)
    running: dict[int, _Running] = {}
    failures = 0
    try:
        while not stop.signal:
            for place in set(range(places)) - running.keys():
                if not waiting and (new := trials.suggest()):
                    waiting += ((new, job) for job in new.jobs)
                if waiting:
                    running[place] = _start(*waiting.popleft(), children.cores_of(place, places))
            if not running:
                break
            time.sleep(_POLL_SECONDS)
            for place in [p for p, each in running.items() if each.process.poll() is not None]:
                failures += not _ended_well(running.pop(place))
                trials.write_overview()
    finally:
        for each in running.values():
            each.process.send_signal(signal.SIGTERM)
        for each in running.values():
            each.process.wait()
    return failures


def _start(trial: Trial, job: Job, cores: list[int]) -> _Running:
    _log.info("%-12s %s", "Started:", job.folder.path.name)
    with files.writing(job.log):
        job.log.parent.mkdir(exist_ok=True)
        with job.log.open("ab") as output:
            process = children.train(job.arguments, cores, stdout=output, stderr=output)
    return _Running(trial, job, process)


def _ended_well(ended: _Running) -> bool:
    name = ended.job.folder.path.name
    if code := children.exit_code(ended.process):
        last = ended.job.log.read_text(errors="replace").strip().rpartition("\n")[2]
        _log.warning("%s failed with exit code %d. %s ends: %s", name, code, ended.job.log, last)
        return False
    ended.trial.settle()
    _log.info("%-12s %s  validation %.4g", "Finished:", name, ended.job.score())
    return True
