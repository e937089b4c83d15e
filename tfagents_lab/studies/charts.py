"""A scalar's curves by step and by time, as means over seeds with their confidence intervals."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tfagents_lab.metrics.intervals import mean_and_margin
from tfagents_lab.plumbing import extras
from tfagents_lab.runtime.logs.curves import VALIDATION
from tfagents_lab.studies.groups import Group, Run

with extras.needed("plots"):
    import matplotlib
    from matplotlib.figure import Figure

_MOST_POINTS = 200
_TASKS_APART = 3  # More than these are drawn as their mean.
_STYLES = ("-", "--", ":", "-.")


def colour(number: int) -> str:
    return matplotlib.colors.to_hex(f"C{number}")


def all_charts(groups: Sequence[Group]) -> Iterator[tuple[str, bytes]]:
    """Draws each chart as a title and SVG: the validation score first, then episodes' figures."""
    tasks: dict[str, dict[str, None]] = defaultdict(dict)
    runs = [run for group in groups for run in group.runs]
    for run in runs:
        for name, logged in run.curves.items():
            tasks[name] |= dict.fromkeys(logged)
    for name in sorted(tasks, key=lambda name: (name != VALIDATION, "Episode " not in name)):
        held_out = [task for task in tasks[name] if re.search(r"-val(-|$)", task)]
        trained = [task for task in tasks[name] if task not in held_out]
        for kind, some in {"tasks": trained, "validation tasks": held_out}.items():
            if any(len(run.curves.get(name, {}).keys() & some) > _TASKS_APART for run in runs):
                yield f"{name}: mean over {kind}", _chart(groups, name, some)
                continue
            for task in some:
                yield name + f": {task}" * (task != "global"), _chart(groups, name, [task])


def pooled(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns places, means and margins of `[N, 2]` curves, on the stretch that all cover."""
    places = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    first = max(curve[0, 0] for curve in curves)
    last = min(curve[-1, 0] for curve in curves)
    places = places[(places >= first) & (places <= last)] if first <= last else np.array([first])
    if len(places) > _MOST_POINTS:
        places = np.linspace(first, last, _MOST_POINTS)
    return places, *mean_and_margin(np.array([np.interp(places, *curve.T) for curve in curves]))


def _chart(groups: Sequence[Group], name: str, tasks: Sequence[str]) -> bytes:
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "font.size": 9}),
        warnings.catch_warnings(action="ignore"),
    ):
        figure = Figure(figsize=(7, 2.4))
        figure.subplots_adjust(0.09, 0.19, 0.98, 0.93, wspace=0.06)
        curves = [[_curve(run, name, tasks) for run in group.runs] for group in groups]
        for axis, panel in enumerate(figure.subplots(1, 2, sharey=True)):
            for number, of_group in enumerate(curves):
                if logged := [curve[:, [axis, 2]] for curve in of_group if len(curve)]:
                    places, mean, margin = pooled(logged)
                    style = "." * (len(places) < 20) + _STYLES[number // 10 % len(_STYLES)]
                    panel.plot(places, mean, style, color=colour(number))
                    band = {"color": colour(number), "alpha": 0.15, "linewidth": 0}
                    panel.fill_between(places, mean - margin, mean + margin, **band)
            panel.set_xlabel(("Step", "Seconds of training")[axis])
            panel.xaxis.set_major_formatter(
                matplotlib.ticker.EngFormatter(sep="") if not axis else "{x:g}"
            )
            panel.grid(alpha=0.3)
        # The band of two seeds is so wide that it would flatten the lines.
        values = np.concatenate([curve[:, 2] for each in curves for curve in each if len(curve)])
        room = 0.1 * (np.ptp(values) or 1)
        panel.set_ylim(values.min() - room, values.max() + room)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()


def _curve(run: Run, name: str, tasks: Sequence[str]) -> np.ndarray:
    """Returns the mean of the tasks as `[N, 3]` points, each interpolated where it did not log."""
    logged = [np.array(points) for t in tasks if (points := run.curves.get(name, {}).get(t))]
    if not logged:
        return np.empty((0, 3))
    every = np.concatenate(logged)
    every = every[np.unique(every[:, 0], return_index=True)[1]]
    every[:, 2] = np.mean([np.interp(every[:, 0], each[:, 0], each[:, 2]) for each in logged], 0)
    return every
