"""The calling thread's part in a run. It only watches the workers, so it is always free to save."""

import contextlib
import logging
import math
import shlex
import signal

from tfagents_lab.config.imports import FROM_PYTHON
from tfagents_lab.errors import RunError
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.logs import progress
from tfagents_lab.runtime.logs.profile import record_trace
from tfagents_lab.runtime.pool import Pool
from tfagents_lab.runtime.run import Run
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.runtime.writer import RunWriter

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


def supervise(run: Run, pool: Pool, folder: RunFolder, stop: Stop) -> bool:
    """Returns whether the run finished, rather than stopped on request. Raises if it failed."""
    status = "failed"
    stop.saving = True
    try:
        status = _run_to_its_end(run, pool, folder, stop)
    except KeyboardInterrupt:  # Called from Python, with the default handler in place.
        status = "interrupted"
        raise
    except RunError:
        if pool.failure is None:  # Or else this only follows from that.
            raise
    finally:
        _wind_up(run.writer, pool, status)
        stop.saving = False
    if pool.failure:
        raise pool.failure
    if not stop.signal and run.last_status and (number := run.last_status.signal):
        stop.request(number)
        stop.cause = f"by {signal.Signals(number).name} in another process"
    if run.writer and status == "finished":
        _say_finished(run, run.writer, folder)
    elif run.writer:
        step = f"{run.step:,}"
        _log.info("Stopped %s, saved at step %s. The same command resumes.", stop.cause, step)
    return status == "finished"


def _run_to_its_end(run: Run, pool: Pool, folder: RunFolder, stop: Stop) -> str:
    """Starts the workers, watches them, saves at the end, and returns the run's status."""
    try:
        pool.start()
        _watch(run, pool, folder, stop)
    finally:
        pool.stop()
        run.close(failed=pool.failure is not None, signal=stop.signal)
    if run.last_status and run.last_status.failed:
        raise RunError("Another process of the cluster failed. See its log.")
    if pool.failure:
        return "failed"
    return "finished" if run.over else "interrupted"


def _wind_up(writer: RunWriter | None, pool: Pool, status: str) -> None:
    """Records the status and closes the workers. After a failure, it names the last save."""
    with contextlib.suppress(RunError) if status == "failed" else contextlib.nullcontext():
        if writer:
            writer.record(status)
    pool.close()
    if status == "failed" and writer and writer.saved_step:
        step = f"{writer.saved_step:,}"
        _log.warning("The last save, which the same command resumes, is of step %s.", step)


def _say_finished(run: Run, writer: RunWriter, folder: RunFolder) -> None:
    scores = progress.describe_scores(writer.scores)
    _log.info("Finished at step %s, after %.0f s.  %s", f"{run.step:,}", writer.seconds, scores)
    say_how_to_evaluate(run.trainer, folder)


def say_how_to_evaluate(trainer: Trainer, folder: RunFolder) -> None:
    if type(trainer).evaluate is Trainer.evaluate or trainer.settings.test_after_train:
        return
    flags = trainer.settings.as_text()
    objects = [name for name, text in flags.items() if text == FROM_PYTHON and name != "callbacks"]
    if objects or flags["trainer"].startswith("__main__:"):
        keywords = "".join(f", {name}=..." for name in objects)
        _log.info("Next: api.evaluate(%r%s)", str(folder.path), keywords)
    else:
        run_dir = shlex.quote(str(folder.path))
        _log.info("Next: python -m tfagents_lab.evaluate --run_dir=%s", run_dir)


def _watch(run: Run, pool: Pool, folder: RunFolder, stop: Stop) -> None:
    writer = run.writer
    profile_after = run.step if writer and run.settings.profile else math.inf
    with progress.display(run.budget.total, run.budget.unit) as show:
        while not (stop.signal or pool.failure or run.finished.wait(_POLL_SECONDS)):
            show(run.budget.used(run.count), dict(writer.scores) if writer else {})
            pool.report_stalls()
            if run.step > profile_after:
                record_trace(folder.summaries)
                profile_after = math.inf
