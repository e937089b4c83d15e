"""The picture of its scores that a finished run leaves in its folder."""

import importlib.util
import warnings
from pathlib import Path

from tfagents_lab.io import files
from tfagents_lab.runtime.contract import GLOBAL, Trainer
from tfagents_lab.runtime.logs.curves import VALIDATION, read
from tfagents_lab.runtime.storage.folder import RunFolder

_MOST_PANELS = 3
_LONGEST_LEGEND = 10


def draw_scores(folder: RunFolder, trainer: Trainer, out: Path | None = None) -> None:
    """Draws the first headline by task, or else its first scalars, and then validation.

    Without the extra `plots`, it draws nothing.
    """
    if not importlib.util.find_spec("matplotlib"):
        return
    import matplotlib  # Half a second that a run which is stopped need not spend.
    from matplotlib.figure import Figure

    curves = read(folder.metrics)
    headlines = [name for name in trainer.headlines.values() if name in curves]
    names = headlines[:1] or [name for name in curves if name != VALIDATION][:_MOST_PANELS]
    names += [VALIDATION] * (VALIDATION in curves)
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
            columns = (zip(*points, strict=True) for points in tasks.values())
            lines = [panel.plot(steps, values, ".-")[0] for steps, _, values in columns]
            if list(tasks) != [GLOBAL] and len(tasks) <= _LONGEST_LEGEND:
                panel.legend(lines, list(tasks))
            panel.set_ylabel(name)
            panel.grid(alpha=0.3)
        panels[-1].set_xlabel("Step")
        with files.replacing(out or folder.plot) as scratch:
            figure.savefig(scratch, format="png")
