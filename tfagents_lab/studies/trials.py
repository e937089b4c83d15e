"""A sweep's folder: the settings that it tries, their runs, and their scores."""

import dataclasses
import hashlib
import itertools
import json
import math
import statistics
from pathlib import Path

from tfagents_lab.config import commands
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.sweep import Sweep
from tfagents_lab.errors import InputError
from tfagents_lab.io import files, sheets
from tfagents_lab.runtime import experiments
from tfagents_lab.runtime.logs import curves, events, hparams
from tfagents_lab.runtime.storage.folder import INCIDENTAL, RunFolder, flags_to_save
from tfagents_lab.studies import search
from tfagents_lab.studies.search import Point

_FORMAT_VERSION = 1
_BUDGETS = {"steps", "episodes", "epochs"}
_LONGEST_NAME = 200  # In bytes.
_LAST_COLUMNS = ("score", "status", "first_run")  # Of `trials.csv`.


@dataclasses.dataclass(frozen=True)
class Job:
    """One run of a trial."""

    folder: RunFolder
    arguments: list[str]

    @property
    def log(self) -> Path:
        return self.folder.path.parent / "logs" / f"{self.folder.path.name}.log"

    def is_done(self) -> bool:
        """Returns whether it has finished with this budget. Any other change is refused."""
        settings = commands.for_train(self.arguments)
        saved = self.folder.saved_flags()
        wanted = flags_to_save(settings.as_text())
        changed = {name for name, text in wanted.items() if saved.get(name, text) != text}
        record = self.folder.read_record()
        if record.get("step"):
            self._refuse_changes(settings, sorted(changed - INCIDENTAL - _BUDGETS))
        return record.get("status") == "finished" and not changed & _BUDGETS

    def _refuse_changes(self, settings: RunSettings, changed: list[str]) -> None:
        """Raises for more changes than `train` does, since a sweep compares its runs."""
        if changed:
            name = changed[0]
            before = self.folder.saved_flags()[name]
            now = settings.as_text()[name]
            cause = f"was trained with --{name}={before}, not {now}"
        elif found := experiments.differences(settings, self.folder):  # In a flag that it lacks.
            cause = f"holds another experiment: {found[0]}"
        else:
            return
        raise InputError(f"{self.folder.path} {cause}. Choose another --sweep_dir.")

    def score(self) -> float:
        tasks = curves.read(self.folder.metrics).get(curves.VALIDATION, {}).values()
        return max((point.value for points in tasks for point in points), default=math.nan)


@dataclasses.dataclass
class Trial:
    """One setting of the flags that vary, with a run for each seed."""

    point: Point
    jobs: list[Job]
    score: float | None = None  # The mean of each run's best in validation, once all are done.

    def status(self) -> str:
        found = (job.folder.read_record().get("status", "not started") for job in self.jobs)
        return ", ".join(sorted(set(map(str, found))))

    def settle(self) -> None:
        if all([job.is_done() for job in self.jobs]):  # noqa: C419 (each may refuse)
            self.score = statistics.fmean(job.score() for job in self.jobs)


class Trials:
    """A sweep's trials. A grid has all from the start, and a search adds and records each."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._record = sweep.folder / "search.json"
        self._table = sweep.folder / "trials.csv"
        self.all: list[Trial] = []
        self._axes = {
            name: list(axis if isinstance(axis, tuple) else dataclasses.astuple(axis))
            for name, axis in sweep.axes.items()
        }
        if sweep.searching:
            points = self._recorded()
        else:
            combinations = itertools.product(*self._axes.values())
            points = [dict(zip(sweep.axes, each, strict=True)) for each in combinations]
        for point in points:
            self._add(point).settle()
        self._refuse_foreign_files()

    def suggest(self) -> Trial | None:
        if not self._sweep.searching or len(self.all) >= self._sweep.settings.trials:
            return None
        tried = [(t.point, None if math.isnan(t.score or 0) else t.score) for t in self.all]
        trial = self._add(search.suggest(self._sweep.axes, tried))
        record = {"format_version": _FORMAT_VERSION, "search": self._axes}
        points = [each.point for each in self.all]
        files.replace_text(self._record, json.dumps(record | {"trials": points}, indent=2) + "\n")
        return trial

    def ranked(self) -> list[Trial]:
        scored = [each for each in self.all if each.score is not None and each.score == each.score]
        return sorted(scored, key=lambda trial: -(trial.score or 0))

    def write_overview(self) -> None:
        """Writes `trials.csv`, and the columns of TensorBoard's HParams tab."""
        sweep = self._sweep
        rows = (
            [
                *t.point.values(),
                "" if t.score is None else t.score,
                t.status(),
                t.jobs[0].folder.path.name,
            ]
            for t in self.all
        )
        files.replace_bytes(self._table, sheets.to_csv([[*sweep.axes, *_LAST_COLUMNS], *rows]))
        saved = [job.folder.saved_flags() for trial in self.all for job in trial.jobs]
        columns = {n: {each[n] for each in saved if n in each} for n in (*sweep.axes, "seed")}
        events.replace_summary(
            sweep.folder, hparams.of_sweep({n: texts for n, texts in columns.items() if texts})
        )

    def _refuse_foreign_files(self) -> None:
        """Raises for a file that the sweep would write to, unless a sweep has written it."""
        if self._has_own_table():  # It is written before anything else.
            return
        jobs = [job for trial in self.all for job in trial.jobs]
        logs = [job.log for job in jobs if not job.folder.holds_run()]
        for path in (self._table, self._sweep.folder / "events.out.tfevents.0", *logs):
            if path.exists():
                raise InputError(
                    f"{path} is not a sweep's, and would be changed. Choose another --sweep_dir."
                )

    def _has_own_table(self) -> bool:
        try:
            with self._table.open("rb") as table:
                return table.readline(2**20).rstrip().endswith(",".join(_LAST_COLUMNS).encode())
        except OSError:
            return False

    def _add(self, point: Point) -> Trial:
        sweep = self._sweep
        jobs = []
        point = {name: point[name] for name in sweep.axes}
        label = {"trial": str(len(self.all))} if sweep.searching else point
        for seed in map(str, sweep.settings.seeds):
            path = sweep.folder / _name(label | {"seed": seed})
            own = {"seed": seed, "run_dir": str(path), "cluster": "none"}
            jobs.append(Job(RunFolder(path), sweep.arguments(point | own)))
        self.all.append(trial := Trial(point, jobs))
        return trial

    def _recorded(self) -> list[Point]:
        try:
            record = json.loads(self._record.read_bytes())
            if record["format_version"] == _FORMAT_VERSION and record["search"] == self._axes:
                return [{name: str(each[name]) for name in self._axes} for each in record["trials"]]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{self._record} is damaged: {error}") from None
        raise InputError(
            f"{self._record} is of another search. Give its --search, or another --sweep_dir."
        )


def _name(point: Point) -> Path:
    name = files.safe_name(",".join(f"{flag}={text}" for flag, text in point.items())).encode()
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 9] + b"," + hashlib.sha256(name).hexdigest()[:8].encode()
    return Path(name.decode(errors="ignore"))
