"""The experiment trackers that can mirror a run. Their own environment variables set them up."""

import abc
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from tfagents_lab.config.run import RunSettings
from tfagents_lab.plumbing import extras

_PROJECT = "tfagents_lab"


class Tracker(abc.ABC):
    """Holds one run of a tracking service open."""

    name: ClassVar[str]  # Of its flag, its extra and its package.
    run_id: str

    @abc.abstractmethod
    def __init__(self, run_id: str | None, run_dir: Path, flags: Mapping[str, str]) -> None:
        """Goes on with the tracker's run of this id, or without one, makes a new run."""

    @abc.abstractmethod
    def log(self, step: int, means: Mapping[str, Mapping[str, float]]) -> None:
        """Sends a point of each curve, by task and name. A step may come more than once."""

    @abc.abstractmethod
    def finish(self, status: str) -> None:
        """Ends the run as `finished`, `interrupted` or `failed`."""


class WeightsAndBiases(Tracker):
    name = "wandb"

    def __init__(self, run_id: str | None, run_dir: Path, flags: Mapping[str, str]) -> None:
        wandb = extras.require(self.name, self.name)
        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT") or _PROJECT,
            name=os.environ.get("WANDB_NAME") or run_dir.resolve().name,
            dir=run_dir,
            id=run_id,
            resume="allow" if run_id else None,
            reinit="create_new",  # Leaves alone any run that the user's own program has open.
            save_code=False,
            settings=wandb.Settings(console="off", quiet=True, disable_git=True),
        )
        self.run_id = self._run.id
        config = {name: _as_number(text) for name, text in flags.items()}
        self._run.config.update(config, allow_val_change=True)

    def log(self, step: int, means: Mapping[str, Mapping[str, float]]) -> None:
        points = {f"{task}/{name}": x for task, row in means.items() for name, x in row.items()}
        self._run.log(points, step=step)

    def finish(self, status: str) -> None:
        self._run.summary["status"] = status
        self._run.finish(exit_code=int(status == "failed"))


class MLflow(Tracker):
    name = "mlflow"
    _STATUSES: ClassVar = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}

    def __init__(self, run_id: str | None, run_dir: Path, flags: Mapping[str, str]) -> None:
        mlflow = extras.require(self.name, self.name)
        self._entities = mlflow.entities
        self._client = mlflow.MlflowClient()  # Not the global run, which may be the user's own.
        if run_id:
            run = self._client.get_run(run_id)
            self._client.update_run(run_id, status="RUNNING")
        else:
            run = self._client.create_run(self._experiment(), run_name=run_dir.resolve().name)
        self.run_id = run.info.run_id
        self._log_flags(flags, run.data.params)

    def log(self, step: int, means: Mapping[str, Mapping[str, float]]) -> None:
        now = int(1000 * time.time())
        metrics = [
            self._entities.Metric(f"{_escaped(task)}/{_escaped(name)}", value, now, step)
            for task, row in means.items()
            for name, value in row.items()
        ]
        self._client.log_batch(self.run_id, metrics=metrics, synchronous=True)

    def finish(self, status: str) -> None:
        self._client.set_terminated(self.run_id, self._STATUSES[status])

    def _experiment(self) -> str:
        if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return chosen
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _PROJECT
        if not self._client.get_experiment_by_name(name):
            try:
                return self._client.create_experiment(name)
            except Exception:
                if not self._client.get_experiment_by_name(name):  # Or a sweep's other run made it.
                    raise
        return self._client.get_experiment_by_name(name).experiment_id

    def _log_flags(self, flags: Mapping[str, str], logged: Mapping[str, str]) -> None:
        """Logs new flags as parameters. Those cannot change, so a changed flag becomes a tag."""
        new = [self._entities.Param(k, text) for k, text in flags.items() if k not in logged]
        changed = [
            self._entities.RunTag(f"resumed with {name}", text)
            for name, text in flags.items()
            if logged.get(name, text) != text
        ]
        self._client.log_batch(self.run_id, params=new, tags=changed, synchronous=True)


def chosen(settings: RunSettings) -> list[type[Tracker]]:
    """Returns the trackers that the flags ask for, and raises if a package is missing."""
    kinds: list[type[Tracker]] = [WeightsAndBiases, MLflow]
    kinds = [kind for kind in kinds if getattr(settings, kind.name)]
    for kind in kinds:
        extras.require(kind.name, kind.name)
    return kinds


def _as_number(text: str) -> float | str:
    """Returns a flag's text as a number if it is one, so that the tracker can sort and plot it."""
    if re.fullmatch(r"-?\d{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d\d?)?", text) else text


def _escaped(text: str) -> str:
    """Returns text that MLflow takes in a key, with `_2F` for `/` and so on."""
    return re.sub(r"^\.|[^\w.\- ]", lambda other: f"_{ord(other[0]):02X}", text)[:124] or "_"
