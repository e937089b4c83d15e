"""A run's committed state, and the one path by which it advances and is saved."""

import logging
import math
import threading
from collections.abc import Mapping

import numpy as np

from tfagents_lab.runtime.budget import Budget, Count
from tfagents_lab.runtime.contract import Collected, EpisodeScalars, State, Trainer
from tfagents_lab.runtime.distributed import replicas
from tfagents_lab.runtime.distributed.replicas import Status
from tfagents_lab.runtime.logs.summaries import Window
from tfagents_lab.runtime.writer import RunWriter

_log = logging.getLogger(__name__)


def reaches_goal(trainer: Trainer, score: float) -> bool:
    return trainer.goal is not None and score >= trainer.goal


class Run:
    """The trainer's variables, the workers' states and the global step, which change together.

    On a cluster, every commit and the close begin with one `Status` from each process. So a process
    that closes meets the others at their next commit, and all end at the same step.
    """

    def __init__(
        self, trainer: Trainer, states: list[State], count: Count, writer: RunWriter | None
    ) -> None:
        self.settings, self.trainer, self.writer = trainer.settings, trainer, writer
        self.states, self.count = states, count
        self.budget = Budget(self.settings, trainer.epoch_size())
        trainer.final_step = self.budget.last_step(count)
        on_cluster = trainer.peers.size > 1
        self.in_rounds = self.settings.deterministic or trainer.needs_rounds or on_cluster
        self.reached_goal = False
        self.last_word: Status | None = None  # Of all processes, once one has left.
        self.finished = threading.Event()  # The last step is taken, validated and saved.
        self._window = Window()
        self._turn = threading.Lock()  # Held for a whole commit, its validation included.
        self._changing = threading.Lock()  # Held while the state changes or is saved.
        self._closed = False
        self._whole = True  # False from the start of an update to its end, so also if it fails.

    @property
    def step(self) -> int:
        return self.count.steps

    @property
    def over(self) -> bool:
        return self.reached_goal or self.budget.spent(self.count)

    def commit(self, results: Mapping[int, Collected]) -> None:
        """Learns from these workers' results, then logs, validates and saves if it is time."""
        settings, writer = self.settings, self.writer
        with self._turn:
            with self._changing:
                if self._closed or not self._whole or self.over:
                    return
                before = self.count
                status = self._agree(_status_of(results, overdue=bool(writer and writer.overdue)))
                if status.leaving:
                    self.finished.set()
                    return
                self._learn(results, status)
                validating = self._due(before, settings.validate_every, parts=10)
                steps, episodes = settings.checkpoint_every, settings.episodes_between_saves
                saving = status.overdue or self._due(before, steps, parts=10, episodes=episodes)
                if validating or saving:
                    self._gather()
                if validating or saving or self._due(before, settings.summary_every, parts=200):
                    self._log()
            # A stop need not wait for a validation: it changes nothing.
            validation = self.trainer.validate() if writer and validating else None
            with self._changing:
                if self._closed:
                    return
                if writer and validation:
                    self.reached_goal = reaches_goal(self.trainer, validation.score)
                    saving |= writer.log_validation(self.step, validation) or self.reached_goal
                if writer and saving:
                    writer.save(
                        self.count, self.states, validation.score if validation else math.nan
                    )
            if self.over:
                self.finished.set()

    def close(self, failed: bool = False, signal: int | None = None) -> None:
        """Ends all commits, and saves unless an update failed half way.

        It waits for none of this process's workers.
        """
        self._closed = True
        if not self._changing.acquire(timeout=3):
            _log.warning("Waiting for the update in progress. Ctrl+C exits without a last save.")
            self._changing.acquire()
        try:
            if self._whole:
                self._save_last(
                    Status(at_goal=self.reached_goal, leaving=1, failed=failed, signal=signal or 0)
                )
        finally:
            self._changing.release()

    def _save_last(self, own: Status) -> None:
        try:
            if not self.last_word:
                self._agree(own)
            self._gather()
            self._log()
        finally:  # Also if a process is lost. Its workers' states are then older ones.
            if self.writer:
                self.writer.save(self.count, self.states)
        replicas.wait_for_all(self.trainer)  # None exits before the chief has saved.

    def _agree(self, own: Status) -> Status:
        status = replicas.agree(self.trainer, own)
        if status.leaving:
            self._closed, self.last_word, self.reached_goal = True, status, bool(status.at_goal)
        return status

    def _learn(self, results: Mapping[int, Collected], status: Status) -> None:
        self._whole = False
        experiences = [each.experience for each in results.values()]
        self._window.add(self.trainer.learn(experiences, self.step))
        for index, result in results.items():
            self.states[index] = result.state
            self._window.add(result.scalars)
        self.count = Count(self.step + status.steps, self.count.episodes + status.episodes)
        self.trainer.final_step = self.budget.last_step(self.count)
        self._whole = True

    def _log(self) -> None:
        scalars = replicas.all_scalars(self.trainer.peers, self._window.take())
        if self.writer:
            self.writer.log(self.count, scalars)

    def _gather(self) -> None:
        """Brings the chief what a save needs."""
        peers = self.trainer.peers
        self.states = replicas.all_states(peers, peers.own(self.states))
        replicas.keep_alike(self.trainer)

    def _due(
        self, before: Count, steps: int | None, parts: int, episodes: int | None = None
    ) -> bool:
        every = None if steps is None and episodes is None else Count(steps or 0, episodes or 0)
        return self.budget.due(before, self.count, every, parts)


def _status_of(results: Mapping[int, Collected], overdue: bool) -> Status:
    scalars = (each for result in results.values() for each in result.scalars)
    ended = (np.asarray(each.counts).sum() for each in scalars if isinstance(each, EpisodeScalars))
    return Status(sum(result.steps for result in results.values()), int(sum(ended)), overdue)
