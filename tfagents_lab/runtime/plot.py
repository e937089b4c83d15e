"""The picture of its scores that a finished run leaves in its folder."""

import contextlib
import csv
import math
import warnings
from collections import defaultdict
from pathlib import Path

from tfagents_lab import files
from tfagents_lab.runtime.contract import GLOBAL, Trainer
from tfagents_lab.runtime.folder import RunFolder

_VALIDATION = "Validation Score"
_MOST_PANELS, _LONGEST_LEGEND = 3, 10

_Points = list[tuple[int, float]]


def draw_scores(folder: RunFolder, trainer: Trainer) -> None:
    """The trainer's first headline by task, or else its first scalars, and then validation."""
    import matplotlib  # Half a second that a run which is stopped need not spend.
    from matplotlib.figure import Figure

    curves = _read(folder.metrics)
    headlines = [name for name in trainer.headlines.values() if name in curves]
    names = headlines[:1] or [name for name in curves if name != _VALIDATION][:_MOST_PANELS]
    names += [_VALIDATION] * (_VALIDATION in curves)
    names = [name for name in trainer.plotted if name in curves] or names
    if not names:
        return
    # A task's name is plain text, whatever signs it holds, and a missing glyph is no trouble.
    with (
        matplotlib.rc_context({"text.parse_math": False}),
        warnings.catch_warnings(action="ignore"),
    ):
        figure = Figure(figsize=(8, 3 * len(names)), layout="constrained")
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for panel, name in zip(panels, names, strict=True):
            tasks = curves[name]
            lines = [panel.plot(*zip(*points, strict=True), ".-")[0] for points in tasks.values()]
            if list(tasks) != [GLOBAL] and len(tasks) <= _LONGEST_LEGEND:
                panel.legend(lines, list(tasks))
            panel.set_ylabel(name)
            panel.grid(alpha=0.3)
        panels[-1].set_xlabel("Step")
        with files.replacing(folder.plot) as scratch:
            figure.savefig(scratch, format="png")


def _read(path: Path) -> dict[str, dict[str, _Points]]:
    """By the scalar's name, and then by task."""
    curves: dict[str, dict[str, _Points]] = defaultdict(lambda: defaultdict(list))
    with (
        contextlib.suppress(OSError, csv.Error),
        path.open(encoding="utf-8", errors="replace") as table,
    ):
        for row in csv.reader(table):
            with contextlib.suppress(ValueError):  # The header, or a row that was cut short.
                step, _, task, name, value = row
                if math.isfinite((point := (int(step), float(value)))[1]):
                    curves[name][task].append(point)
    return curves
