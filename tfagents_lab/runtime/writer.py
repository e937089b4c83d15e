"""Writes a run's summaries, checkpoints and status. Of a cluster, only the chief has a writer."""

import math
import time
from collections.abc import Iterable, Sequence

from tfagents_lab.runtime.budget import Count
from tfagents_lab.runtime.contract import Scalars, State, Trainer, Validation
from tfagents_lab.runtime.loading import identity
from tfagents_lab.runtime.logs.curves import VALIDATION
from tfagents_lab.runtime.logs.summaries import Summaries
from tfagents_lab.runtime.storage import replay_file, snapshot
from tfagents_lab.runtime.storage.checkpoints import Checkpoints
from tfagents_lab.runtime.storage.folder import RunFolder, package_versions


class RunWriter:
    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        checkpoints: Checkpoints,
        start: snapshot.Snapshot | None,
        pretrained: tuple[str, ...],
    ) -> None:
        self.scores: dict[str, float] = {}  # The latest, for the progress display.
        self.saved_step = checkpoints.entries[-1].step if checkpoints.entries else 0
        self._trainer, self._folder, self._checkpoints = trainer, folder, checkpoints
        self._versions, self._pretrained = package_versions(), pretrained
        self._identity, self._rules = identity(trainer), trainer.validation_rules()
        self._started_at = time.monotonic() - (start.seconds if start else 0)
        self._saved_at = time.monotonic()
        self._flushed = (step := start.step if start else 0, self.seconds)
        self.record("running")
        self.summaries = Summaries(folder, step)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started_at

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._saved_at > 60 * self._trainer.settings.checkpoint_minutes

    def record(self, status: str) -> None:
        """Notes the status in `run.json`, with the step of the last save."""
        self._folder.write_record(status, self.saved_step, self._versions)

    def log(self, count: Count, scalars: Iterable[Scalars]) -> None:
        """Writes the means of all that has happened since the last call."""
        (step, seconds), now = self._flushed, self.seconds
        if step == count.steps:
            return
        self._flushed = (count.steps, now)
        pace = {"Steps per Second": (count.steps - step) / (now - seconds)}
        episodes = {"Episodes": count.episodes} if count.episodes else {}
        self.summaries.add([*scalars, Scalars.of(pace | episodes)])
        means = self.summaries.flush(count.steps, now)
        headlines = self._trainer.headlines.items()
        self.scores |= {label: means[name] for label, name in headlines if name in means}

    def log_validation(self, step: int, validation: Validation) -> bool:
        """Returns whether it is the best so far."""
        self.summaries.add(validation.scalars)
        self.summaries.add_images(step, validation.images, validation.keep_images)
        self.summaries.add([Scalars.of({VALIDATION: validation.score})])
        self.summaries.flush(step, self.seconds)
        self.scores["validation"] = validation.score
        best = self._checkpoints.best_under(self._rules)
        return best is None or validation.score >= best.score

    def save(self, count: Count, states: Sequence[State], score: float = math.nan) -> None:
        if count.steps == self.saved_step:
            return
        variables = snapshot.by_path(self._trainer.variables())
        self._checkpoints.save(
            snapshot.Snapshot(
                step=count.steps,
                seconds=self.seconds,
                score=score,
                identity=self._identity,
                variables={name: each.value.read_value() for name, each in variables.items()},
                workers=snapshot.flatten_states(states),
                rules=self._rules,
                pretrained=self._pretrained,
                episodes=count.episodes,
            ),
            replay_file.arrays_of(self._trainer),
            keep=self._trainer.settings.keep_checkpoints,
        )
        self.saved_step, self._saved_at = count.steps, time.monotonic()
        self.record("running")
