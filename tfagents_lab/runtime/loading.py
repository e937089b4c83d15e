"""Builds a trainer from its settings, and gives it a checkpoint's variables."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config import trainers
from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.snapshot import Snapshot


def build(settings: RunSettings, **parts: Any) -> Trainer:
    """A trainer with the fresh weights of `settings.seed`."""
    keras.backend.clear_session(free_memory=False)  # Unnamed layers count from `dense` again.
    keras.utils.set_random_seed(settings.seed)
    if settings.deterministic and tf.config.list_logical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    trainer_class = trainers.trainer_class(settings.trainer)
    if not isinstance(settings, wanted := trainer_class.settings_class):
        raise InputError(f"--trainer={settings.trainer} takes its settings as {wanted.__name__}.")
    return trainer_class(settings, **parts)


def restore(trainer: Trainer, snapshot: Snapshot, source: Path) -> None:
    try:
        snapshot.restore(identity(trainer), trainer.variables())
    except InputError as error:
        raise InputError(
            f"The checkpoint of step {snapshot.step:,} in {source} does not fit: {error}. Use the "
            "flags and data that it was trained with, or start afresh in another --run_dir."
        ) from None


def identity(trainer: Trainer) -> dict[str, str]:
    return {"--trainer": trainer.settings.trainer, **trainer.identity()}
