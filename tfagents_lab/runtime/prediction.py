"""Applies a run's checkpoint to users' files, and writes the results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfagents_lab.config.run import PredictSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime import evaluation
from tfagents_lab.runtime.storage.folder import RunFolder

_log = logging.getLogger(__name__)

_NAMED = 5


def predict(
    settings: RunSettings, request: PredictSettings, paths: Sequence[Path], **parts: Any
) -> list[Path]:
    """Returns the files that it wrote."""
    assert settings.run_dir is not None
    out, written = request.out or RunFolder(settings.run_dir).predictions, []
    if out.is_file():
        raise InputError(f"--out={out} is a file. Give a folder.")
    given = {path.resolve() for path in paths}
    with evaluation.placement(settings).entered():
        checkpoint = request.checkpoint or evaluation.best_or_latest(settings)
        trainer, step, _ = evaluation.load(settings, checkpoint, **parts)
        for name, content in trainer.predict(paths):
            target = (out / name).resolve()
            if target.exists() and given & {target, *target.parents}:
                raise InputError(f"{out / name} would be overwritten. Choose another --out.")
            files.replace_bytes(out / name, content)
            written.append(out / name)
    names = [str(path) for path in written]
    if len(names) > _NAMED:
        names[_NAMED:] = [f"and {len(names) - _NAMED:,} more"]
    _log.info("The checkpoint of step %s wrote:\n  %s", f"{step:,}", "\n  ".join(names))
    return written
