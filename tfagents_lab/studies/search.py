"""Optuna's choice of the next settings to try. The sweep's own files are its only memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfagents_lab.config.sweep import Axis, Range
from tfagents_lab.plumbing import extras

Point = dict[str, str]  # The value of each flag that varies.


def suggest(axes: Mapping[str, Axis], tried: Sequence[tuple[Point, float | None]]) -> Point:
    """Chooses the next point by tree-structured Parzen estimators. An unknown score is None."""
    optuna = extras.require("optuna", "search")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {name: _distribution(optuna.distributions, axis) for name, axis in axes.items()}
    sampler = optuna.samplers.TPESampler(seed=len(tried))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, score in tried:
        if score is not None:
            values = {
                name: type(axis.low)(point[name]) if isinstance(axis, Range) else point[name]
                for name, axis in axes.items()
            }
            study.add_trial(optuna.create_trial(params=values, distributions=space, value=score))
    return {name: _text(value, axes[name]) for name, value in study.ask(space).params.items()}


def _distribution(kinds: Any, axis: Axis) -> Any:
    if not isinstance(axis, Range):
        return kinds.CategoricalDistribution(axis)
    kind = kinds.IntDistribution if isinstance(axis.low, int) else kinds.FloatDistribution
    return kind(axis.low, axis.high, log=axis.log)


def _text(value: Any, axis: Axis) -> str:
    """Writes a value with as few digits as a person would type."""
    if isinstance(value, float) and isinstance(axis, Range):
        value = min(max(float(f"{value:.4g}"), axis.low), axis.high)
    return str(value)
