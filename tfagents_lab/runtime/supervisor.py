"""The calling thread's part in a run. It only watches the workers, so it is always free to save."""

import contextlib
import logging
import math
import shlex

from tfagents_lab.errors import RunError
from tfagents_lab.runtime import progress
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.folder import RunFolder
from tfagents_lab.runtime.pool import Pool
from tfagents_lab.runtime.profile import record_trace
from tfagents_lab.runtime.run import Run
from tfagents_lab.runtime.signals import Stop

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


def supervise(run: Run, pool: Pool, folder: RunFolder, stop: Stop) -> bool:
    """Returns whether the run finished, rather than stopped on request. Raises if it failed."""
    status = "failed"
    stop.saving = True
    try:
        try:
            pool.start()
            _watch(run, pool, folder, stop)
        finally:
            pool.stop()
            run.close()
        if pool.failure is None:
            status = "finished" if run.over else "interrupted"
    except KeyboardInterrupt:  # Called from Python, with the default handler in place.
        status = "interrupted"
        raise
    except RunError:
        if pool.failure is None:  # Or else this is only the last save failing as well.
            raise
    finally:
        with contextlib.suppress(RunError) if status == "failed" else contextlib.nullcontext():
            run.record(status)
        pool.close()
        if status == "failed" and run.saved_step:
            _log.warning(
                "The last save, which the same command resumes, is of step %s.",
                f"{run.saved_step:,}",
            )
    if pool.failure:
        raise pool.failure
    if status == "finished":
        _log.info(
            "Finished at step %s, after %.0f s.  %s",
            f"{run.step:,}",
            run.seconds,
            progress.describe_scores(run.scores),
        )
        if type(run.trainer).evaluate is not Trainer.evaluate and not run.settings.test_after_train:
            run_dir = shlex.quote(str(folder.path))
            _log.info("Next: python -m tfagents_lab.evaluate --run_dir=%s", run_dir)
    else:
        step = f"{run.step:,}"
        _log.info("Stopped %s, saved at step %s. The same command resumes.", stop.cause, step)
    return status == "finished"


def _watch(run: Run, pool: Pool, folder: RunFolder, stop: Stop) -> None:
    settings = run.settings
    profile_after = run.step if settings.profile else math.inf
    with progress.display(run.budget.total, run.budget.unit) as show:
        while not (stop.signal or pool.failure or run.finished.wait(_POLL_SECONDS)):
            show(run.budget.used(run.count), dict(run.scores))
            pool.report_stalls()
            if run.step > profile_after:
                record_trace(folder.summaries)
                profile_after = math.inf
