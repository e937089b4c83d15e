"""Scores a run's checkpoint, prints the table and writes `evaluation.json`."""

import contextlib
import json
import logging
import math
from collections.abc import Mapping
from typing import Any

import rich.box
import rich.console
import rich.table
import rich.text

from tfagents_lab.config import values
from tfagents_lab.config.run import EvaluateSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime import devices, loading
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.checkpoints import Checkpoints, Entry
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.runtime.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)


def evaluate(settings: RunSettings, request: EvaluateSettings, **parts: Any) -> dict[str, Any]:
    """Returns what it writes. The run may still be training: no other file of it changes."""
    assert settings.run_dir is not None
    folder = RunFolder(settings.run_dir)
    with placement(settings).entered():
        trainer, step, extras = load(settings, request.checkpoint, **parts)
        result = trainer.evaluate(request.episodes, folder.videos if request.video else None)
    report = {"step": step, "summary": result.summary, "tasks": result.tasks, **extras}
    files.replace_text(folder.evaluation, json.dumps(report, indent=2) + "\n")
    for name, content in result.files.items():
        files.replace_bytes(folder.details / name, content)
    return report


def show(settings: RunSettings, request: EvaluateSettings, **parts: Any) -> None:
    with placement(settings).entered():
        load(settings, request.checkpoint, **parts)[0].show(request.episodes)


def best_or_latest(settings: RunSettings) -> str:
    assert settings.run_dir is not None
    return "best" if Checkpoints(RunFolder(settings.run_dir).checkpoints).best else "latest"


def load(
    settings: RunSettings, checkpoint: str, **parts: Any
) -> tuple[Trainer, int, dict[str, Any]]:
    """The trainer with the chosen checkpoint's variables, its step, and the choice's grounds."""
    assert settings.run_dir is not None
    folder = RunFolder(settings.run_dir)
    folder.read_record()  # Refuses a newer format.
    checkpoints = Checkpoints(folder.checkpoints)
    snapshot = _choose(checkpoints, checkpoint, folder)
    trainer, extras = loading.build(settings, **parts), {}
    if checkpoint == "all":
        snapshot, extras["validation_scores"] = _validate_all(trainer, checkpoints, folder)
    loading.restore(trainer, snapshot, folder.path, resuming=False)
    return trainer, snapshot.step, extras


def placement(settings: RunSettings) -> devices.Placement:
    return devices.configure(settings.device, threads=1, op_threads=settings.op_threads)


def print_report(report: Mapping[str, Any]) -> None:
    """A row for each task, and one for each prefix of the summary, such as `unseen_`.

    Figures of the summary that no task has follow, a line each.
    """
    metrics = list(dict.fromkeys(name for task in report["tasks"].values() for name in task))
    groups: dict[str, dict[str, float]] = {}
    pooled = [metric for metric in metrics if metric in report["summary"]]
    others = rich.table.Table("", rich.table.Column(justify="right"), box=None, show_header=False)
    for name, value in report["summary"].items():
        if metric := next((each for each in pooled if f"_{name}".endswith(f"_{each}")), None):
            label = name.removesuffix(metric).replace("_", " ") + "overall"
            groups.setdefault(label, {})[metric] = value
        else:
            others.add_row(rich.text.Text(name), f"{value:.3f}", style="bold")

    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    table.add_column(f"step {report['step']:,}", overflow="fold")
    for metric in metrics:
        table.add_column(rich.text.Text(metric), justify="right")
    for rows, style in ((report["tasks"], ""), (groups, "bold")):
        if rows:
            table.add_row()
        for label, row in rows.items():
            cells = [f"{row[name]:.3f}" if name in row else "" for name in metrics]
            table.add_row(rich.text.Text(label), *cells, style=style)
    rich.console.Console().print(table, *[others] * bool(others.rows))


def _choose(checkpoints: Checkpoints, choice: str, folder: RunFolder) -> Snapshot:
    if choice in ("latest", "all") or not checkpoints.entries:
        if latest := checkpoints.load_latest():
            return latest
        raise InputError(f"{folder.path} has no checkpoint yet.")
    steps = ", ".join(str(entry.step) for entry in checkpoints.entries)
    entry: Entry | None = checkpoints.best if choice == "best" else None
    with contextlib.suppress(ValueError):
        step = values.parse_integer(choice.removeprefix("checkpoint-"))
        entry = next((each for each in checkpoints.entries if each.step == step), None)
    if entry and (snapshot := checkpoints.load(entry)):
        return snapshot
    problem = "no whole checkpoint has been validated" if choice == "best" else "there is none such"
    raise InputError(f"--checkpoint={choice}: {problem}. Give latest, best, all or one of {steps}.")


def _validate_all(
    trainer: Trainer, checkpoints: Checkpoints, folder: RunFolder
) -> tuple[Snapshot, dict[str, float]]:
    """The best of all that are kept, and the score of each by its step."""
    scores, best, best_score = {}, None, -math.inf
    for entry in list(checkpoints.entries):
        if snapshot := checkpoints.load(entry):
            loading.restore(trainer, snapshot, folder.path, resuming=False)
            if (validation := trainer.validate()) is None:
                break
            _log.info("step %s  validation %.3f", f"{entry.step:,}", validation.score)
            scores[str(entry.step)] = validation.score
            if validation.score >= best_score:
                best, best_score = snapshot, validation.score
    if best is None:
        raise InputError("--checkpoint=all: this trainer has no validation to choose by.")
    return best, scores
