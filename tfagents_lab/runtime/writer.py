"""Writes a run's summaries, checkpoints and status. Of a cluster, only the chief has a writer."""

import math
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfagents_lab.config.budget import Count
from tfagents_lab.config.run import RunSettings
from tfagents_lab.runtime import scoring
from tfagents_lab.runtime.contract import Scalars, State, Trainer, Validation
from tfagents_lab.runtime.loading import identity
from tfagents_lab.runtime.logs import trackers
from tfagents_lab.runtime.logs.curves import VALIDATION
from tfagents_lab.runtime.logs.live_view import LiveView
from tfagents_lab.runtime.logs.mirror import Mirror
from tfagents_lab.runtime.logs.summaries import Summaries
from tfagents_lab.runtime.logs.totals import Totals
from tfagents_lab.runtime.storage import callback_state, replay_file, snapshot
from tfagents_lab.runtime.storage.checkpoints import Checkpoints
from tfagents_lab.runtime.storage.folder import RunFolder, flags_to_save, package_versions


class RunWriter:
    """Opens the run's folder at the step of `start`, and removes any logs of later steps."""

    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        checkpoints: Checkpoints,
        start: snapshot.Snapshot | None,
        pretrained: tuple[str, ...],
    ) -> None:
        step = start.step if start else 0
        seconds = start.seconds if start else 0.0
        self.scores: dict[str, float] = {}  # The latest, for the progress display.
        self.saved_step = checkpoints.entries[-1].step if checkpoints.entries else 0
        self._trainer = trainer
        self._folder = folder
        self._checkpoints = checkpoints
        self._versions = package_versions()
        self._pretrained = pretrained
        self._identity = identity(trainer)
        self._rules = scoring.rules(trainer)
        self._started_at = time.monotonic() - seconds
        self._saved_at = time.monotonic()
        self._saved_seconds = seconds
        self._saved_callbacks = callback_state.read(start)
        self._flushed = (step, seconds)
        self._validated: dict[int, scoring.Scores] = {}  # The latest scores, by their step.
        flags = flags_to_save(trainer.settings.as_text())
        kinds = trackers.chosen(trainer.settings.part(RunSettings))
        self._mirrors = [Mirror(kind, folder, flags, step) for kind in kinds]
        self.record("running")
        self.summaries = Summaries(folder, step)
        self._live_view = LiveView(trainer, folder, step) if trainer.settings.live_view else None

    @property
    def seconds(self) -> float:
        """How long the run has trained, before any resume too."""
        return time.monotonic() - self._started_at

    @property
    def overdue(self) -> bool:
        """Whether `--checkpoint_minutes` have passed without a save."""
        return time.monotonic() - self._saved_at > 60 * self._trainer.settings.checkpoint_minutes

    def record(self, status: str) -> None:
        """Notes the status in `run.json`, with the last save's step. A final one ends mirrors."""
        try:
            self._folder.write_record(status, self.saved_step, self._versions)
        finally:
            for mirror in self._mirrors if status != "running" else ():
                mirror.close(status)

    def log_summary(self, count: Count, scalars: Iterable[Scalars]) -> None:
        """Writes the means of all that has happened since the last call, and the pace."""
        step, seconds = self._flushed
        if step == count.steps:
            return
        now = self.seconds
        self._flushed = (count.steps, now)
        pace = {"Steps per Second": (count.steps - step) / (now - seconds)}
        episodes = {"Episodes": count.episodes} if count.episodes else {}
        means = self.log(count.steps, [*scalars, Scalars.of(pace | episodes)]).pooled()
        headlines = self._trainer.headlines.items()
        self.scores |= {label: means[name] for label, name in headlines if name in means}

    def log_validation(self, step: int, validation: Validation) -> Totals:
        """Writes a validation, and keeps its scores for a save of this step.

        Returns its figures, without those that are only logged.
        """
        scores = scoring.scores(self._trainer, validation)
        self._validated = {step: scores}
        scalars = list(validation.scalars)
        if not math.isnan(scores.ranking):
            scalars.append(Scalars.of({VALIDATION: scores.ranking}))
            self.scores["validation"] = scores.ranking
        self.summaries.add_images(step, validation.images, validation.keep_images)
        self.log(step, [*scalars, *validation.other_scalars])
        if self._live_view:
            self._live_view.update(step, validation)
        return Totals(scalars)

    def log(self, step: int, scalars: Iterable[Scalars]) -> Totals:
        """Writes the means of these scalars to the run's folder and its mirrors."""
        totals = Totals(scalars)
        if means := totals.by_task():
            self.summaries.add_scalars(step, self.seconds, means)
            for mirror in self._mirrors:
                mirror.add(step, means)
        return totals

    def is_best(self, step: int) -> bool:
        """Returns whether this step was validated, and has the best score so far."""
        score = self._validated.get(step, scoring.Scores()).ranking
        best = self._checkpoints.best_under(self._rules)
        return score >= (best.scores[self._rules] if best else -math.inf)

    def save(
        self, count: Count, states: Sequence[State], callbacks: str | None = None
    ) -> Path | None:
        """Saves a checkpoint and returns its prefix, unless this step has one already.

        `callbacks` is their state as text. Without it, the one that was last saved is kept.
        """
        callbacks = self._saved_callbacks if callbacks is None else callbacks
        if count.steps == self.saved_step:
            self.amend(callbacks)
            return None
        variables = snapshot.by_path(self._trainer.variables())
        scores = self._validated.get(count.steps, scoring.Scores())
        saved = snapshot.Snapshot(
            step=count.steps,
            seconds=self.seconds,
            score=scores.ranking,
            identity=self._identity,
            variables={name: each.value.read_value() for name, each in variables.items()},
            workers=snapshot.flatten_states(states),
            rules=self._rules,
            pretrained=self._pretrained,
            episodes=count.episodes,
            own_score=scores.own,
            callbacks=callbacks,
        )
        replay = replay_file.arrays_of(self._trainer)
        self._checkpoints.save(saved, replay, keep=self._trainer.settings.keep_checkpoints)
        self.saved_step = saved.step
        self._saved_at = time.monotonic()
        self._saved_seconds = saved.seconds
        self._saved_callbacks = callbacks
        self.record("running")
        return self._checkpoints.entries[-1].prefix

    def amend(self, callbacks: str) -> None:
        """Gives the newest checkpoint this state of the callbacks, if it has another."""
        if self.saved_step and callbacks != self._saved_callbacks:
            folder = self._folder.checkpoints
            callback_state.amend(folder, self.saved_step, self._saved_seconds, callbacks)
            self._saved_callbacks = callbacks
