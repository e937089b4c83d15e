"""Builds a trainer from its settings, and gives it a checkpoint's variables."""

import inspect
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import names
from tfagents_lab.config.trainers import registry
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.networks import precision
from tfagents_lab.runtime import memory
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.runtime.storage.snapshot import Snapshot

_WORKERS = "workers in"


def build(settings: RunSettings, to_learn: bool = False, /, **parts: Any) -> Trainer:
    """Returns a trainer with the fresh weights of `settings.seed`.

    It refuses one that does not fit in memory, or with `to_learn`, whose gradients would not.
    """
    keras.backend.clear_session(free_memory=False)  # Unnamed layers count from `dense` again.
    keras.utils.set_random_seed(settings.seed)
    if settings.deterministic and tf.config.list_logical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    parts.pop("callbacks", None)  # They are the run's, and only training needs them.
    trainer_class = registry.trainer_class(settings.trainer)
    if not isinstance(settings, wanted := trainer_class.settings_class):
        raise InputError(f"--trainer={settings.trainer} takes its settings as {wanted.__name__}.")
    if unread := set(names(type(settings))) - set(names(wanted.composed(settings.as_text()))):
        raise InputError(
            f"--trainer={settings.trainer} would ignore --{min(unread)}. Name your own trainer "
            f"with --trainer, and set its settings_class to {type(settings).__name__}."
        )
    with memory.counting_variables() as tally:
        trainer = trainer_class(settings, **parts | _assets_for(trainer_class, settings))
    _ = trainer.tracked  # Before `prepare` adds what is not the trainer's own, such as an expert.
    if to_learn:
        memory.require_room_to_learn(trainer)
    tally.initialize_postponed(trainer)
    if (policy := getattr(settings, "precision", "")) in ("mixed_bfloat16", "mixed_float16"):
        precision.mix(trainer.networks(), policy)
    return trainer


def _assets_for(trainer_class: type[Trainer], settings: RunSettings) -> dict[str, Any]:
    """Returns the keywords that hand a trainer the files that its weights were trained with.

    `assets` are the run's own once it has a checkpoint, or those of the run that it branches from.
    A new run under `--init_from` gets that run's as `source_assets`, if the trainer takes them.
    """
    own = RunFolder(settings.run_dir) if settings.run_dir else None
    if own and own.has_checkpoint:
        assets = read_assets(own)
    elif settings.resume_from:
        assets = read_assets(RunFolder.around(settings.resume_from))
    elif settings.init_from_run and _takes(trainer_class, "source_assets"):
        return {"source_assets": read_assets(RunFolder.around(settings.init_from_run))}
    else:
        return {}
    return {"assets": assets} if assets and trainer_class.assets is not Trainer.assets else {}


def read_assets(folder: RunFolder | None) -> dict[str, bytes]:
    kept = folder.assets.glob("[!.]*") if folder else ()
    return {file.name: documents.read_bytes(file) for file in kept if file.is_file()}


def _takes(trainer_class: type, keyword: str) -> bool:
    """Returns whether a constructor has this parameter, or passes `**` on to one that has."""
    for each in trainer_class.__mro__:
        parameters = inspect.signature(each).parameters
        if keyword in parameters:
            return True
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return False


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
