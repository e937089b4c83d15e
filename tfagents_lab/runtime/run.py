"""A run's committed state, and the one path by which it advances and is saved."""

import logging
import math
import threading
import time
from collections.abc import Mapping

import numpy as np

from tfagents_lab.config.run import RunSettings
from tfagents_lab.runtime import snapshot
from tfagents_lab.runtime.budget import Budget, Count
from tfagents_lab.runtime.checkpoints import Checkpoints
from tfagents_lab.runtime.contract import (
    Collected,
    EpisodeScalars,
    Scalars,
    State,
    Trainer,
    Validation,
)
from tfagents_lab.runtime.folder import RunFolder, package_versions
from tfagents_lab.runtime.loading import identity
from tfagents_lab.runtime.summaries import Summaries

_log = logging.getLogger(__name__)


def reaches_goal(trainer: Trainer, score: float) -> bool:
    return trainer.goal is not None and score >= trainer.goal


class Run:
    """The trainer's variables, the workers' states and the global step, which change together."""

    def __init__(
        self,
        settings: RunSettings,
        trainer: Trainer,
        folder: RunFolder,
        checkpoints: Checkpoints,
        states: list[State],
        start: snapshot.Snapshot | None,
        pretrained: tuple[str, ...] = (),
    ) -> None:
        self.settings, self.trainer, self.states = settings, trainer, states
        self.step, self.episodes = start.count if start else Count()
        self.budget = Budget(settings, trainer.epoch_size())
        trainer.final_step = self.budget.last_step(self.count)
        self.in_rounds = settings.deterministic or trainer.needs_rounds
        self.reached_goal = False
        self.scores: dict[str, float] = {}  # The latest, for the progress display.
        self.finished = threading.Event()  # The last step is taken, validated and saved.
        self._folder, self._checkpoints = folder, checkpoints
        self._versions, self._pretrained = package_versions(), pretrained
        self._identity, self._rules = identity(trainer), trainer.validation_rules()
        self.saved_step = checkpoints.entries[-1].step if checkpoints.entries else 0
        self._started_at = time.monotonic() - (start.seconds if start else 0)
        self._saved_at = time.monotonic()
        self._flushed = (self.step, self.seconds)
        self._turn = threading.Lock()  # Held for a whole commit, its validation included.
        self._changing = threading.Lock()  # Held while the state changes or is saved.
        self._closed = False
        self._whole = True  # False from the start of an update to its end, so also if it fails.
        self.record("running")
        self.summaries = Summaries(folder, self.step)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started_at

    @property
    def count(self) -> Count:
        return Count(self.step, self.episodes)

    @property
    def over(self) -> bool:
        return self.reached_goal or self.budget.spent(self.count)

    def commit(self, results: Mapping[int, Collected]) -> None:
        """Learns from these workers' results, then logs, validates and saves if it is time."""
        settings = self.settings
        with self._turn:
            with self._changing:
                if self._closed or not self._whole or self.over:
                    return
                before = self.count
                self._learn(results)
                if self._due(before, settings.summary_every, parts=200):
                    self._flush()
            # A stop need not wait for a validation: it changes nothing.
            validating = self._due(before, settings.validate_every, parts=10)
            validation = self.trainer.validate() if validating else None
            with self._changing:
                if self._closed:
                    return
                is_best = validation is not None and self._log_validation(validation)
                overdue = time.monotonic() - self._saved_at > 60 * settings.checkpoint_minutes
                steps, episodes = settings.checkpoint_every, settings.episodes_between_saves
                if is_best or overdue or self._due(before, steps, parts=10, episodes=episodes):
                    self.save(validation.score if validation else math.nan)
            if self.over:
                self.finished.set()

    def close(self) -> None:
        """Ends all commits, and saves unless an update failed half way. Waits for no worker."""
        self._closed = True
        if not self._changing.acquire(timeout=3):
            _log.warning("Waiting for the update in progress. Ctrl+C exits without a last save.")
            self._changing.acquire()
        try:
            if self._whole:
                self.save()
        finally:
            self._changing.release()

    def save(self, score: float = math.nan) -> None:
        if self.step == self.saved_step:
            return
        self._flush()
        variables = snapshot.by_path(self.trainer.variables())
        self._checkpoints.save(
            snapshot.Snapshot(
                step=self.step,
                seconds=self.seconds,
                score=score,
                identity=self._identity,
                variables={name: each.value.read_value() for name, each in variables.items()},
                workers=snapshot.flatten_states(self.states),
                rules=self._rules,
                pretrained=self._pretrained,
                episodes=self.episodes,
            ),
            self.trainer.replay_arrays(),
            keep=self.settings.keep_checkpoints,
        )
        self.saved_step, self._saved_at = self.step, time.monotonic()
        self.record("running")

    def record(self, status: str) -> None:
        """Notes the status in `run.json`, with the step of the last save."""
        self._folder.write_record(status, self.saved_step, self._versions)

    def _learn(self, results: Mapping[int, Collected]) -> None:
        self._whole = False
        scalars = self.trainer.learn([each.experience for each in results.values()], self.step)
        self.summaries.add(scalars)
        for index, result in results.items():
            self.states[index] = result.state
            self.step += result.steps
            ended = (each.counts for each in result.scalars if isinstance(each, EpisodeScalars))
            self.episodes += int(sum(np.asarray(counts).sum() for counts in ended))
            self.summaries.add(result.scalars)
        self.trainer.final_step = self.budget.last_step(self.count)
        self._whole = True

    def _log_validation(self, validation: Validation) -> bool:
        """Returns whether it is the best so far."""
        self._flush()
        self.summaries.add(validation.scalars)
        self.summaries.add_images(self.step, validation.images, validation.keep_images)
        self.summaries.add([Scalars.of({"Validation Score": validation.score})])
        self.summaries.flush(self.step, self.seconds)
        self.scores["validation"] = validation.score
        best = self._checkpoints.best_under(self._rules)
        self.reached_goal = reaches_goal(self.trainer, validation.score)
        return best is None or validation.score >= best.score or self.reached_goal

    def _flush(self) -> None:
        (step, seconds), now = self._flushed, self.seconds
        if step == self.step:
            return
        self._flushed = (self.step, now)
        pace = {"Steps per Second": (self.step - step) / (now - seconds)}
        self.summaries.add(
            [Scalars.of(pace | ({"Episodes": self.episodes} if self.episodes else {}))]
        )
        means = self.summaries.flush(self.step, now)
        headlines = self.trainer.headlines.items()
        self.scores |= {label: means[name] for label, name in headlines if name in means}

    def _due(
        self, before: Count, steps: int | None, parts: int, episodes: int | None = None
    ) -> bool:
        every = None if steps is None and episodes is None else Count(steps or 0, episodes or 0)
        return self.budget.due(before, self.count, every, parts)
