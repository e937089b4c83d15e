"""Validates saved checkpoints anew, so that all of a run's compete under one set of rules."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path

from tfagents_lab.errors import InputError
from tfagents_lab.runtime import loading, scoring
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.checkpoints import Checkpoints, Entry

_log = logging.getLogger(__name__)


def validate_anew(
    trainer: Trainer, checkpoints: Checkpoints, entries: Iterable[Entry], run_dir: Path
) -> dict[int, float]:
    """Scores these checkpoints under the trainer's rules, and keeps each score beside its own.

    It returns the scores by step, and leaves the trainer with the last one's variables.
    """
    scores = {}
    for entry in list(entries):
        if snapshot := checkpoints.load(entry):
            loading.restore(trainer, snapshot, run_dir, resuming=False)
            if (validation := trainer.validate()) is None:
                raise InputError("--checkpoint=all: this trainer has no validation to choose by.")
            if not math.isnan(score := scoring.scores(trainer, validation).ranking):
                _log.info("step %s  validation %.3f", f"{entry.step:,}", score)
                checkpoints.add_score(entry, scoring.rules(trainer), score)
                scores[entry.step] = score
    return scores
