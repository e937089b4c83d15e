"""A run's committed state, and the one path by which it advances and is saved."""

import functools
import logging
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tfagents_lab.config.budget import Count
from tfagents_lab.runtime.callback_list import CallbackList
from tfagents_lab.runtime.contract import Collected, EpisodeScalars, State, Trainer, Validation
from tfagents_lab.runtime.distributed import replicas
from tfagents_lab.runtime.distributed.replicas import Status
from tfagents_lab.runtime.logs.totals import Window
from tfagents_lab.runtime.writer import RunWriter

_log = logging.getLogger(__name__)


def reaches_goal(trainer: Trainer, score: float) -> bool:
    """Returns whether the trainer's own validation score finishes the run."""
    return trainer.goal is not None and score >= trainer.goal


class _Due(NamedTuple):
    """What follows an update. It is the same in every process of a cluster."""

    summary: bool = False
    validation: bool = False
    save: bool = False


class Run:
    """The trainer's variables, the workers' states and the global step, which change together.

    On a cluster, every commit and the close begin with one `Status` from each process. So a process
    that closes meets the others at their next commit, and all end at the same step.
    """

    def __init__(
        self,
        trainer: Trainer,
        states: list[State],
        count: Count,
        writer: RunWriter | None,
        callbacks: CallbackList,
    ) -> None:
        self.settings = trainer.settings
        self.trainer = trainer
        self.writer = writer
        self.callbacks = callbacks
        self.states = states
        self.count = count
        self.budget = self.settings.budget(trainer.epoch_size())
        trainer.final_step = self.budget.last_step(count)
        on_cluster = trainer.peers.size > 1
        self.in_rounds = any(
            [self.settings.deterministic, trainer.needs_rounds, trainer.overlaps, on_cluster]
        )
        self.last_status: Status | None = None  # Of all processes, once one has left.
        self.finished = threading.Event()  # The last step is taken, validated and saved.
        self._reached_goal = False
        self._window = Window()
        self._turn = threading.Lock()  # Held for a whole commit, its validation included.
        self._changing = threading.Lock()  # Held while the state changes or is saved.
        self._closed = False
        self._whole = True  # False from the start of an update to its end, so also if it fails.
        # A validation changes nothing by itself, but a callback that misses one takes another path.
        self._stop_awaits_validation = self.settings.deterministic and bool(callbacks)

    @property
    def step(self) -> int:
        return self.count.steps

    @property
    def over(self) -> bool:
        """Whether the budget is spent, the goal is reached, or a callback has ended the run."""
        return self._ended_early or self.budget.spent(self.count)

    @property
    def _ended_early(self) -> bool:
        return self._reached_goal or self.callbacks.stopped

    def commit(self, results: Mapping[int, Collected], go_ahead: Callable[[int], None]) -> None:
        """Learns from these workers' results, then logs, validates and saves if it is time.

        If the trainer overlaps, `go_ahead` is called before the update, with the step after it.
        What the workers then collect counts only in the next commit, so a save knows nothing of it.
        A validation holds that call back, as environments may share a generator or a simulator.
        """
        with self._turn:
            with self._changing:
                if self._closed or not self._whole or self.over:
                    return
                due = self._advance(results, go_ahead)
                if any(due) and self._stop_awaits_validation:
                    self._conclude(due, self._validate(due))
            if any(due) and not self._stop_awaits_validation:
                validation = self._validate(due)
                with self._changing:
                    if self._closed:
                        return
                    self._conclude(due, validation)
            if self.over or self.last_status:
                self.finished.set()
            elif due.validation and self.trainer.overlaps:
                go_ahead(self.step)

    def close(self, failed: bool = False, signal: int | None = None) -> None:
        """Ends all commits, and saves unless an update failed half way.

        It waits for none of this process's workers.
        """
        self._closed = True
        if not self._changing.acquire(timeout=3):
            _log.warning("Waiting for the update in progress. Ctrl+C exits without a last save.")
            self._changing.acquire()
        own = Status(at_goal=self._ended_early, leaving=1, failed=failed, signal=signal or 0)
        try:
            if self._whole:
                self._save_last(own)
        except Exception:
            self._end_callbacks(failed=True)
            raise
        else:
            self._end_callbacks(failed or bool(self.last_status and self.last_status.failed))
        finally:
            self._changing.release()

    def _advance(self, results: Mapping[int, Collected], go_ahead: Callable[[int], None]) -> _Due:
        """Makes the update and logs it, unless a process is leaving."""
        before = self.count
        status = self._agree(_status_of(results, bool(self.writer and self.writer.overdue)))
        if status.leaving:
            return _Due()
        after = Count(before.steps + status.steps, before.episodes + status.episodes)
        settings = self.settings
        is_due = functools.partial(self._is_due, before, after)
        due = _Due(
            summary=is_due(settings.summary_every, parts=200),
            validation=is_due(settings.validate_every, parts=10),
            save=bool(status.overdue)
            or is_due(settings.checkpoint_every, 10, settings.episodes_between_saves),
        )
        if self.trainer.overlaps:
            self.trainer.hand_over()
            if not (self.budget.spent(after) or due.validation):
                go_ahead(after.steps)
        self._learn(results, after)
        if due.validation or due.save:
            self._gather()
        if any(due):
            self._log()
        if due.summary:
            self.callbacks.summarize(self.count)
        return due

    def _learn(self, results: Mapping[int, Collected], after: Count) -> None:
        self._whole = False
        experiences = [each.experience for each in results.values()]
        self._window.add(self.trainer.learn(experiences, self.step))
        for index, result in results.items():
            self.states[index] = result.state
            self._window.add(result.scalars)
        self.count = after
        self.trainer.final_step = self.budget.last_step(self.count)
        self._whole = True

    def _validate(self, due: _Due) -> Validation | None:
        """Validates if it is due, or if a callback has made these the last weights."""
        is_last = self.callbacks.stopped and self.settings.validate_every != 0
        return self.trainer.validate() if self.writer and (due.validation or is_last) else None

    def _conclude(self, due: _Due, validation: Validation | None) -> None:
        """Logs the validation, saves if that or the schedule asks for it, and runs the hooks."""
        if writer := self.writer:
            if validation:
                self._reached_goal = reaches_goal(self.trainer, validation.score)
                figures = writer.log_validation(self.step, validation)
                self.callbacks.report("on_validation", self.count, figures)
            writer.log(self.step, self.callbacks.take_logged())
            # Any other validation is of the last step, which `close` gathers and saves.
            if due.save or (due.validation and (writer.is_best(self.step) or self._ended_early)):
                self._save(writer)
        if self.callbacks and not self._agree(Status(at_goal=self._ended_early)).leaving:
            self.callbacks.share_calls()

    def _save(self, writer: RunWriter) -> None:
        if checkpoint := writer.save(self.count, self.states, self.callbacks.to_text()):
            self.callbacks.notify("on_save", self.count, checkpoint)
            writer.log(self.step, self.callbacks.take_logged())
            writer.amend(self.callbacks.to_text())

    def _save_last(self, own: Status) -> None:
        try:
            if not self.last_status:
                self._agree(own)
            self._gather()
            self._log()
        finally:  # Also if a process is lost. Its workers' states are then older ones.
            if self.writer:
                self._save(self.writer)
        replicas.wait_for_all(self.trainer)  # None exits before the chief has saved.

    def _end_callbacks(self, failed: bool) -> None:
        if not (self.writer and self.callbacks):
            return
        status = "failed" if failed else "finished" if self.over else "interrupted"
        self.callbacks.notify("on_end", self.count, status)
        self.writer.log(self.step, self.callbacks.take_logged())
        if self.writer.saved_step == self.step:
            self.writer.amend(self.callbacks.to_text())

    def _agree(self, own: Status) -> Status:
        status = replicas.agree(self.trainer, own)
        if status.leaving:
            self._closed = True
            self.last_status = status
            self._reached_goal = bool(status.at_goal)
        return status

    def _log(self) -> None:
        scalars = replicas.all_scalars(self.trainer.peers, self._window.take())
        self.callbacks.add(scalars)
        if self.writer:
            self.writer.log_summary(self.count, scalars)

    def _gather(self) -> None:
        """Brings the chief what a save needs."""
        peers = self.trainer.peers
        self.states = replicas.all_states(peers, peers.own(self.states))
        replicas.keep_alike(self.trainer)

    def _is_due(
        self,
        before: Count,
        after: Count,
        steps: int | None,
        parts: int,
        episodes: int | None = None,
    ) -> bool:
        every = None if steps is None and episodes is None else Count(steps or 0, episodes or 0)
        return self.budget.due(before, after, every, parts)


def _status_of(results: Mapping[int, Collected], overdue: bool) -> Status:
    scalars = (each for result in results.values() for each in result.scalars)
    ended = (np.asarray(each.counts).sum() for each in scalars if isinstance(each, EpisodeScalars))
    return Status(sum(result.steps for result in results.values()), int(sum(ended)), overdue)
