"""The threads that run a run's workers, free-running or in rounds."""

import functools
import logging
import queue
import threading
import time
import traceback
from collections.abc import Mapping

import tensorflow as tf

from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime.contract import Collected, State, Worker
from tfagents_lab.runtime.devices import Placement
from tfagents_lab.runtime.run import Run

_log = logging.getLogger(__name__)

_TASKS_NAMED = 6


class Pool:
    """Any thread takes any idle worker. A worker is idle again once its result is committed.

    The schedules differ in one number: results are committed one by one, or all together. If the
    trainer overlaps, its workers go on as soon as their commit begins.
    """

    def __init__(
        self, run: Run, workers: Mapping[int, Worker], placement: Placement, threads: int
    ) -> None:
        self.failure: Exception | None = None
        self._run = run
        self._workers = workers
        self._placement = placement
        self._results_per_commit = len(workers) if run.in_rounds else 1
        self._idle: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._waiting: dict[int, Collected] = {}
        self._waiting_lock = threading.Lock()
        self._ahead: dict[int, tuple[State, int]] = {}  # States and steps not yet committed.
        self._collecting_since: dict[int, float] = {}
        self._left_open: set[int] = set()  # The workers that `close` found collecting.
        self._closing_lock = threading.Lock()
        self._reported: dict[int, float] = {}
        self._stopping = False
        self._threads = [
            threading.Thread(target=self._work, name=f"worker-thread-{number}", daemon=True)
            for number in range(threads)
        ]

    def start(self) -> None:
        for index in self._workers:
            self._idle.put(index)
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Lets no further `collect` begin."""
        self._stopping = True
        for _ in self._threads:
            self._idle.put(None)

    def close(self, patience: float = 1.0) -> None:
        """Closes the workers. One that is busy after `patience` seconds closes when it is done."""
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        for index, worker in self._workers.items():
            with self._closing_lock:
                if index in self._collecting_since:
                    self._left_open.add(index)
            if index in self._left_open:
                _log.warning("Not waiting for %s, which is still collecting.", self._name(index))
            else:
                worker.close()

    def report_stalls(self) -> None:
        """Names each worker that is silent for too long, and fails if it holds up a cluster."""
        for index, since in self._collecting_since.copy().items():
            silence = time.monotonic() - since
            if self._run.trainer.peers.size > 1 and silence > self._run.settings.cluster_timeout:
                cause = RunError("it holds up the cluster for longer than --cluster_timeout.")
                self.failure = self.failure or self._explain(index, cause)
            if silence > self._run.settings.stall_seconds and self._reported.get(index) != since:
                self._reported[index] = since
                _log.warning("Stalled: %s has been silent for %.0f s.", self._name(index), silence)

    def _work(self) -> None:
        with self._placement.entered():
            while (index := self._idle.get()) is not None and not self._stopping:
                try:
                    self._hand_in(index, self._collect(index))
                except BaseException as error:  # Even a user's `sys.exit` must not go unnoticed.
                    self.failure = self.failure or self._explain(index, error)
                    self.stop()

    def _collect(self, index: int) -> Collected:
        self._collecting_since[index] = time.monotonic()
        try:
            with tf.device(self._placement.of_worker(index // self._run.trainer.peers.size)):
                if ahead := self._ahead.pop(index, None):
                    return self._workers[index].collect(*ahead)
                self._run.callbacks.deliver(index, self._workers[index])
                return self._workers[index].collect(self._run.states[index], self._run.step)
        finally:
            with self._closing_lock:
                del self._collecting_since[index]
                is_left_open = index in self._left_open
            if is_left_open:
                self._workers[index].close()

    def _hand_in(self, index: int, result: Collected) -> None:
        with self._waiting_lock:
            self._waiting[index] = result
            if len(self._waiting) < self._results_per_commit:
                return
            results = dict(sorted(self._waiting.items()))
            self._waiting = {}
        self._run.commit(results, functools.partial(self._go_ahead, results))
        if self._run.finished.is_set():
            self.stop()
        if not self._run.trainer.overlaps:
            for each in results:
                self._idle.put(each)

    def _go_ahead(self, results: Mapping[int, Collected], step: int) -> None:
        for index, result in results.items():
            # Here and not in the worker's thread, so that a call's round depends on no timing.
            self._run.callbacks.deliver(index, self._workers[index])
            self._ahead[index] = result.state, step
            self._idle.put(index)

    def _explain(self, index: int, error: BaseException) -> Exception:
        if isinstance(error, InputError):
            return error
        failed = f"The run failed at step {self._run.step:,}, in {self._name(index)}"
        if isinstance(error, RunError):
            return RunError(f"{failed}: {error}")
        return RunError(f"{failed}:\n{''.join(traceback.format_exception(error)).rstrip()}")

    def _name(self, index: int) -> str:
        tasks = list(self._workers[index].tasks)
        if len(tasks) > _TASKS_NAMED:
            tasks[_TASKS_NAMED:] = [f"and {len(tasks) - _TASKS_NAMED} more"]
        return f"worker {index} ({', '.join(tasks)})" if tasks else f"worker {index}"
