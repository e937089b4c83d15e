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


class Scores(NamedTuple):
    """The two scores of one validation. They are NaN where there was none."""

    ranking: float = math.nan  # The checkpoint with the highest is the best.
    own: float = math.nan  # The trainer's own, which its goal is stated in.


def rules(trainer: Trainer) -> str:
    """Returns the trainer's rules of validation, and `--best_by` only if it is set."""
    if not (choice := trainer.settings.best_by):
        return trainer.validation_rules()
    sign = LOWEST if choice.startswith(LOWEST) else ""
    return f"{trainer.validation_rules()} --best_by={sign}{_short(choice.removeprefix(LOWEST))}"


def scores(trainer: Trainer, validation: Validation) -> Scores:
    """Returns its scores. One that lacks the chosen metric does not compete."""
    if not (choice := trainer.settings.best_by):
        return Scores(validation.score, validation.score)
    value = _metrics(validation).get(_short(choice.removeprefix(LOWEST)), math.nan)
    if math.isnan(value):
        _log.warning("This validation has no figure for --best_by=%s, so it is left out.", choice)
    return Scores(-value if choice.startswith(LOWEST) else value, validation.score)


def check(trainer: Trainer) -> None:
    """Refuses an unknown `--best_by` before training. Only a validation shows the names."""
    if not (choice := trainer.settings.best_by):
        return
    if (validation := trainer.validate()) is None:
        raise InputError(f"--best_by={choice}: this run has no validation to choose by.")
    metrics = _metrics(validation)
    if _short(choice.removeprefix(LOWEST)) not in metrics:
        raise InputError(
            f"--best_by={choice}: validation has no such metric. It has "
            f"{', '.join(metrics) or 'only its score'}. Put {LOWEST} before one if lower is better."
        )


def _metrics(validation: Validation) -> dict[str, float]:
    return {_short(name): mean for name, mean in Totals(validation.scalars).pooled().items()}


def _short(name: str) -> str:
    """Returns a scalar's name as an evaluation spells it: `success` for `Episode Success`."""
    return re.sub(r"[\s_-]+", "_", name.removeprefix("Episode ").strip().lower())
