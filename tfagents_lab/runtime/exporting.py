"""Writes a run's checkpoint as a model that other programs can run."""

import contextlib
import dataclasses
import io
import json
import logging
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab import files
from tfagents_lab.config.run import EXPORTED, ExportSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import devices, evaluation
from tfagents_lab.runtime.folder import RunFolder
from tfagents_lab.serving.model import Served

_log = logging.getLogger(__name__)

_DESCRIPTION = "export.json"


def export(settings: RunSettings, request: ExportSettings, **parts: Any) -> Path:
    """Returns the folder, which then holds this export alone. A refusal leaves it as it was."""
    assert settings.run_dir is not None
    out = request.out or RunFolder(settings.run_dir).export
    _refuse_foreign_files(out)
    if hasattr(settings, "precision"):
        settings = dataclasses.replace(settings, precision="float32")  # type: ignore[call-arg]
    evaluation.placement(settings)
    checkpoint = request.checkpoint or evaluation.best_or_latest(settings)
    # Outside the placement, which would write this machine's device and executor into the graph.
    with devices.executor(serial=False), tempfile.TemporaryDirectory() as scratch:
        trainer, step, _ = evaluation.load(settings, checkpoint, **parts)
        model, made = trainer.served(), Path(scratch)
        model(model.example())
        with files.writing(made):
            _write(model, request.format, made)
            for name, content in trainer.assets().items():
                files.replace_bytes(made / "assets" / name, content)
        description = {"trainer": settings.trainer, "step": step, **_describe(model)}
        files.replace_text(made / _DESCRIPTION, json.dumps(description, indent=2) + "\n")
        with files.writing(out):
            for name in (*EXPORTED.values(), "assets"):
                _remove(out / name)
            shutil.copytree(made, out, dirs_exist_ok=True, copy_function=shutil.copyfile)
    names = ", ".join(EXPORTED[each] for each in request.format)
    _log.info("The checkpoint of step %s is in %s: %s", f"{step:,}", out, names)
    return out


def _refuse_foreign_files(out: Path) -> None:
    if out.is_file():
        raise InputError(f"--out={out} is a file. Give a folder.")
    for name in (*EXPORTED.values(), "assets"):
        if (out / name).exists() and not (out / _DESCRIPTION).exists():
            raise InputError(f"{out / name} would be overwritten. Choose another --out.")


def _write(model: Served, formats: tuple[str, ...], folder: Path) -> None:
    saved_model = folder / EXPORTED["saved_model"]
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        if "keras" in formats:
            _write_keras(model, folder / EXPORTED["keras"])
        if formats != ("keras",):
            archive = keras.export.ExportArchive()
            archive.track(model)
            archive.add_endpoint("serve", model.__call__, [model.specs])
            archive.write_out(str(saved_model))
        if "litert" in formats:
            (folder / EXPORTED["litert"]).write_bytes(_to_litert(saved_model))
    if "saved_model" not in formats:
        _remove(saved_model)


def _write_keras(model: Served, path: Path) -> None:
    try:
        model.save(path)
        keras.saving.load_model(path)
    except (TypeError, ValueError, NotImplementedError) as error:
        unknown = re.search(r"Could not locate \w+ '(.+?)'", str(error))
        what = unknown[1] if unknown else f"this network ({str(error).splitlines()[0]})"
        raise InputError(
            f"--format=keras cannot hold {what}. Give each layer of your own get_config and "
            "keras.saving.register_keras_serializable, or use --format=saved_model,litert."
        ) from None


def _to_litert(saved_model: Path) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model), ["serving_default"])
    try:
        return converter.convert()
    except Exception as error:  # The converter's own class is not public.
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        what = f"the op {', '.join(lacking)}" if lacking else f"this network ({str(error)[:200]})"
        raise InputError(
            f"--format=litert cannot hold {what}. Use --format=keras,saved_model."
        ) from None


def _describe(model: Served) -> dict[str, Any]:
    outputs = tf.function(model, autograph=False).get_concrete_function(model.specs)
    return {
        side: {name: {"shape": list(x.shape), "dtype": x.dtype.name} for name, x in each.items()}
        for side, each in (("inputs", model.specs), ("outputs", outputs.structured_outputs))
    } | model.facts


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
