"""Gives a validation the score that chooses the best checkpoint, which `--best_by` may name."""

import logging
import math
import re
from typing import NamedTuple

from tfagents_lab.config.run import LOWEST
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Trainer, Validation
from tfagents_lab.runtime.logs.totals import Totals

_log = logging.getLogger(__name__)

_HIGHEST = "max:"
_USUALLY_MINIMIZED = {"loss", "error", "mse", "mae", "rmse"}


class Scores(NamedTuple):
    """The two scores of one validation. They are NaN where there was none."""

    ranking: float = math.nan  # The checkpoint with the highest is the best.
    own: float = math.nan  # The trainer's own, which its goal is stated in.


def rules(trainer: Trainer) -> str:
    """Returns the trainer's rules of validation, and `--best_by` only if it is set."""
    choice = trainer.settings.best_by
    return trainer.validation_rules() + (f" --best_by={choice}" if choice else "")


def scores(trainer: Trainer, validation: Validation) -> Scores:
    """Returns a validation's scores. One that lacks the chosen metric does not compete."""
    if not (choice := trainer.settings.best_by):
        return Scores(validation.score, validation.score)
    value = _find(choice, validation)
    if value is None or math.isnan(value):
        _log.warning("This validation has no figure for --best_by=%s, so it is left out.", choice)
        return Scores(math.nan, validation.score)
    return Scores(0.0 - value if choice.startswith(LOWEST) else value, validation.score)


def check(trainer: Trainer) -> None:
    """Refuses a bad `--best_by` before training. Only a validation shows the metrics' names."""
    if not (choice := trainer.settings.best_by):
        return
    if choice == _metric(choice) and _USUALLY_MINIMIZED & set(_short(choice).split("_")):
        raise InputError(
            f"--best_by={choice} would keep the checkpoint with the highest. Give "
            f"{LOWEST}{choice}, or {_HIGHEST}{choice} if that is meant."
        )
    if (validation := trainer.validate()) is None:
        raise InputError(f"--best_by={choice}: this run has no validation to choose by.")
    if _find(choice, validation) is None:
        names = ", ".join(map(_short, Totals(validation.scalars).pooled())) or "only its score"
        raise InputError(
            f"--best_by={choice}: validation has no such metric. It has {names}. "
            f"Put {LOWEST} before one if lower is better."
        )


def _find(choice: str, validation: Validation) -> float | None:
    """Returns the chosen metric's mean over tasks. A name as it is logged precedes a short one."""
    means = Totals(validation.scalars).pooled()
    by_short_name = {_short(name): mean for name, mean in means.items()}
    return means.get(_metric(choice), by_short_name.get(_short(_metric(choice))))


def _metric(choice: str) -> str:
    return choice.removeprefix(LOWEST if choice.startswith(LOWEST) else _HIGHEST)


def _short(name: str) -> str:
    """Returns a scalar's name as an evaluation spells it: `success` for `Episode Success`."""
    short = re.sub(r"[\s_-]+", "_", name.removeprefix("Episode ").strip().lower())
    return "success" if short == "is_success" else short
