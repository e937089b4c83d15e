"""Writes a run's checkpoint as a model that other programs can run."""

import contextlib
import hashlib
import io
import logging
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lab.config.run import EXPORTED, ExportSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime import devices, evaluation
from tfagents_lab.runtime.storage import export_folder
from tfagents_lab.runtime.storage.folder import RunFolder
from tfagents_lab.serving.model import Served

_log = logging.getLogger(__name__)

_FOR_USERS = (  # Of a model's facts.
    *("classes", "joints", "mask_values", "mask_colours", "max_tokens"),
    *("axes", "spacing", "crops", "levels"),
)


def export(settings: RunSettings, request: ExportSettings, **parts: Any) -> Path:
    """Writes the chosen formats, and returns their folder. A refusal changes nothing there."""
    assert settings.run_dir is not None
    out = request.out or RunFolder(settings.run_dir).export
    if out.is_file():
        raise InputError(f"--out={out} is a file. Give a folder.")
    if hasattr(settings, "precision"):
        settings = settings.replaced(precision="float32")
    device = evaluation.placement(settings).devices[0]
    # Outside the placement, which would write this machine's device and executor into the graph.
    with devices.executor(serial=False), tempfile.TemporaryDirectory() as scratch:
        with tf.device(device):
            trainer, step, _ = evaluation.load(settings, request.checkpoint, **parts)
        model = trainer.served()
        made = Path(scratch)
        model(model.example())
        with files.writing(made):
            _write(model, request.format, made)
            for name, content in trainer.assets().items():
                if not name.endswith(".private"):
                    files.replace_bytes(made / export_folder.ASSETS / name, content)
        described = {"trainer": settings.trainer} | _describe(model)
        export_folder.install(made, out, described, _origin(model, step))
    names = ", ".join(EXPORTED[each] for each in request.format)
    _log.info("The checkpoint of step %s is in %s: %s", f"{step:,}", out, names)
    return out


def _origin(model: Served, step: int) -> dict[str, Any]:
    """Returns what tells this checkpoint's model from another's, of this run or any other."""
    digest = hashlib.sha256()
    for weight in model.weights:
        digest.update(weight.numpy().tobytes())
    origin = {"step": step, "weights": digest.hexdigest()[:16]}
    if "temperature" in model.facts:
        origin["temperature"] = float(model.facts["temperature"])
    return origin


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
        shutil.rmtree(saved_model, ignore_errors=True)


def _write_keras(model: Served, path: Path) -> None:
    try:
        model.save(path)
        keras.saving.load_model(path)
    except (TypeError, ValueError, NotImplementedError) as error:
        unknown = re.search(r"Could not locate \w+ '(.+?)'", str(error))
        what = unknown[1] if unknown else f"this network ({str(error).strip().splitlines()[0]})"
        raise InputError(
            f"--format=keras cannot hold {what}. Give each layer of your own get_config and "
            "keras.saving.register_keras_serializable, or use --format=saved_model,litert."
        ) from None


def _to_litert(saved_model: Path) -> bytes:
    """Converts with `tf.lite`, which TensorFlow means to drop, and LiteRT does not yet replace."""
    if not hasattr(tf, "lite"):
        raise InputError(
            f"--format=litert needs tf.lite, which TensorFlow {tf.__version__} lacks. Install the "
            "version that this package requires, or use --format=keras,saved_model."
        )
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model), ["serving_default"])
    try:
        return converter.convert()
    except Exception as error:  # The converter's own class is not public.
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        what = f"the op {', '.join(lacking)}" if lacking else f"this network ({str(error)[:200]})"
        loops = any(name.startswith("TensorList") for name in lacking)
        remedy = "Give its recurrent layers unroll=True, or use" if loops else "Use"
        raise InputError(
            f"--format=litert cannot hold {what}. {remedy} --format=keras,saved_model."
        ) from None


def _describe(model: Served) -> dict[str, Any]:
    """Returns the shapes and types of the inputs and outputs, and the facts that users need."""
    outputs = tf.function(model, autograph=False).get_concrete_function(model.specs)
    return {
        side: {name: {"shape": list(x.shape), "dtype": x.dtype.name} for name, x in each.items()}
        for side, each in (("inputs", model.specs), ("outputs", outputs.structured_outputs))
    } | {name: model.facts[name] for name in _FOR_USERS if name in model.facts}
