"""Builds a trainer from its settings, and gives it a checkpoint's variables."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.trainers import registry
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.networks import precision
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.runtime.storage.snapshot import Snapshot

_WORKERS = "workers in"


def build(settings: RunSettings, **parts: Any) -> Trainer:
    """A trainer with the fresh weights of `settings.seed`."""
    keras.backend.clear_session(free_memory=False)  # Unnamed layers count from `dense` again.
    keras.utils.set_random_seed(settings.seed)
    if settings.deterministic and tf.config.list_logical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    trainer_class = registry.trainer_class(settings.trainer)
    if not isinstance(settings, wanted := trainer_class.settings_class):
        raise InputError(f"--trainer={settings.trainer} takes its settings as {wanted.__name__}.")
    if trainer_class.assets is not Trainer.assets and (assets := _kept_assets(settings)):
        parts["assets"] = assets
    trainer = trainer_class(settings, **parts)
    _ = trainer.tracked  # Before `prepare` adds what is not the trainer's own, such as an expert.
    if (policy := getattr(settings, "precision", "")) in ("mixed_bfloat16", "mixed_float16"):
        precision.mix(trainer.networks(), policy)
    return trainer


def _kept_assets(settings: RunSettings) -> dict[str, bytes]:
    """Those of the run, once it has a checkpoint, or else of the run that it branches from."""
    places = [settings.run_dir] if settings.run_dir else []
    if source := settings.resume_from:
        places += [source, *source.absolute().parents[:2]]
    for folder in map(RunFolder, places):
        if any(folder.checkpoints.glob("*.index")):
            kept = (file for file in folder.assets.glob("[!.]*") if file.is_file())
            return {file.name: documents.read_bytes(file) for file in kept}
    return {}


def restore(trainer: Trainer, snapshot: Snapshot, source: Path, *, resuming: bool) -> None:
    facts = identity(trainer, None if resuming else snapshot.identity.get(_WORKERS, ""))
    try:
        snapshot.restore(facts, trainer.variables())
    except InputError as error:
        cause = str(error).rstrip(".")
        raise InputError(
            f"The checkpoint of step {snapshot.step:,} in {source} does not fit: {cause}. Use the "
            "flags and data that it was trained with, or start afresh in another --run_dir."
        ) from None


def identity(trainer: Trainer, of_workers: str | None = None) -> dict[str, str]:
    facts = {"--trainer": trainer.settings.trainer, **trainer.identity()}
    of_workers = trainer.worker_identity() if of_workers is None else of_workers
    return facts | ({_WORKERS: of_workers} if of_workers else {})
