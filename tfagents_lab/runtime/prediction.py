"""Applies a run's checkpoint to users' files, and writes the results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfagents_lab.config.run import PredictSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation
from tfagents_lab.runtime.storage import predictions
from tfagents_lab.runtime.storage.folder import RunFolder

_log = logging.getLogger(__name__)

_NAMED = 5


def predict(
    settings: RunSettings, request: PredictSettings, paths: Sequence[Path], **parts: Any
) -> list[Path]:
    """Writes the predictions for these files and folders, and returns the files that it wrote."""
    assert settings.run_dir is not None
    own = RunFolder(settings.run_dir).predictions
    out = request.out or own
    if out.is_file():
        raise InputError(f"--out={out} is a file. Give a folder.")
    with evaluation.placement(settings).entered():
        trainer, step, _ = evaluation.load(settings, request.checkpoint, **parts)
        is_own = out.resolve() == own.resolve()
        written = predictions.write(out, trainer.predict(paths), paths, is_own=is_own)
    names = [str(path) for path in written]
    if len(names) > _NAMED:
        names[_NAMED:] = [f"and {len(names) - _NAMED:,} more"]
    _log.info("The checkpoint of step %s wrote:\n  %s", f"{step:,}", "\n  ".join(names))
    return written
