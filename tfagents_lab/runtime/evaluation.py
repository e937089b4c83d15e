"""Chooses and loads a run's checkpoint, scores it, and prints the table."""

import contextlib
import logging
from collections.abc import Callable, Mapping
from typing import Any

import rich.box
import rich.console
import rich.table
import rich.text

from tfagents_lab.config import values
from tfagents_lab.config.run import EvaluateSettings, RunSettings
from tfagents_lab.config.settings import options
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import devices, loading, ranking, scoring
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.checkpoints import Checkpoints, Entry
from tfagents_lab.runtime.storage.evaluations import Evaluations
from tfagents_lab.runtime.storage.folder import INCIDENTAL, RunFolder
from tfagents_lab.runtime.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)


def evaluate(
    settings: RunSettings,
    request: EvaluateSettings,
    on_scored: Callable[[Mapping[str, Any]], None] | None = None,
    /,
    **parts: Any,
) -> dict[str, Any]:
    """Scores a checkpoint, and returns the content of the new `evaluation.json`.

    The scores are written, and handed to `on_scored`, before any video is made. The run may still
    be training, as none of the files that training writes is changed.
    """
    assert settings.run_dir is not None
    evaluations = Evaluations(RunFolder(settings.run_dir))
    evaluations.refuse_foreign_report()
    with placement(settings).entered():
        trainer, step, choice = load(settings, request.checkpoint, **parts)
        if request.video and not trainer.has_videos:
            raise InputError(f"--trainer={settings.trainer} makes no videos, so remove --video.")
        result = trainer.evaluate(request.episodes, None)
        report = {
            "step": step,
            "summary": result.summary,
            "tasks": result.tasks,
            **choice,
            **trainer.evaluation_conditions(request.episodes),
            "flags": _flags_of_evaluation(settings),
        }
        kept = evaluations.add(report, result.files)
        if on_scored:
            on_scored(report)
        _log.info("%-12s %s", "Scores:", kept.evaluation)
        if request.video:
            try:
                trainer.film(request.episodes, kept.videos)
            finally:
                evaluations.show_videos(kept)
    return report


def show(settings: RunSettings, request: EvaluateSettings, **parts: Any) -> None:
    with placement(settings).entered():
        load(settings, request.checkpoint, **parts)[0].show(request.episodes)


def best_or_latest(settings: RunSettings) -> str:
    """Returns the name of the checkpoint that every command takes unless it is given another."""
    assert settings.run_dir is not None
    return "best" if Checkpoints(RunFolder(settings.run_dir).checkpoints).best else "latest"


def load(
    settings: RunSettings, checkpoint: str = "", **parts: Any
) -> tuple[Trainer, int, dict[str, Any]]:
    """Returns the trainer with a checkpoint's variables, its step, and how it was chosen.

    An empty `checkpoint` is the best, or the latest if none has been validated.
    """
    assert settings.run_dir is not None
    folder = RunFolder(settings.run_dir)
    folder.read_record()  # Refuses a newer format.
    checkpoints = Checkpoints(folder.checkpoints)
    snapshot = _choose(checkpoints, checkpoint, folder)
    trainer = loading.build(settings, **parts)
    choice: dict[str, Any] = {"checkpoint": checkpoint or best_or_latest(settings)}
    if checkpoint == "all":
        scores = ranking.validate_anew(trainer, checkpoints, checkpoints.entries, folder.path)
        choice["validation_scores"] = {str(step): score for step, score in scores.items()}
        best = checkpoints.best_under(scoring.rules(trainer))
        snapshot = (best and checkpoints.load(best)) or snapshot
    loading.restore(trainer, snapshot, folder.path, resuming=False)
    why = (
        "the best, validated anew"
        if choice.get("validation_scores")
        else checkpoints.rank(snapshot)
    )
    _log.info("%-12s step %s of %s, %s", "Checkpoint:", f"{snapshot.step:,}", folder.path, why)
    return trainer, snapshot.step, choice


def placement(settings: RunSettings) -> devices.Placement:
    return devices.configure(settings.device, threads=1, op_threads=settings.op_threads)


def print_report(report: Mapping[str, Any]) -> None:
    """Prints a row for each task, and one for each prefix of the summary, such as `unseen_`.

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


def _flags_of_evaluation(settings: RunSettings) -> dict[str, str]:
    """Returns the flags that `evaluate` may change and that bear on its figures, as text."""
    texts = settings.as_text()
    names = (option.name for option in options(type(settings)) if option.spec.at_evaluation)
    return {name: texts[name] for name in names if name not in INCIDENTAL | {"run_dir"}}


def _choose(checkpoints: Checkpoints, choice: str, folder: RunFolder) -> Snapshot:
    if choice in ("", "best") and (best := checkpoints.load_best()):
        return best
    if choice in ("", "latest", "all") or not checkpoints.entries:
        if latest := checkpoints.load_latest():
            return latest
        raise InputError(f"{folder.path} has no checkpoint yet.")
    entries = [*checkpoints.entries, *checkpoints.renamed]
    steps = ", ".join(map(str, sorted({entry.step for entry in entries})))
    entry: Entry | None = None
    with contextlib.suppress(ValueError):
        step = values.parse_integer(choice.removeprefix("checkpoint-"))
        entry = next((each for each in entries if each.step == step), None)
    if entry and (snapshot := checkpoints.load(entry)):
        return snapshot
    problem = "no whole checkpoint has been validated" if choice == "best" else "there is none such"
    raise InputError(f"--checkpoint={choice}: {problem}. Give latest, best, all or one of {steps}.")
