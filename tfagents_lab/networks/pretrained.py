"""Pretrained weights, from local files or from the Hugging Face hub."""

from pathlib import Path

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

_HUB = "hf://"


def fetch(source: str, name: str) -> Path:
    """A file of the model at `hf://OWNER/MODEL`, or in a folder."""
    if not source.startswith(_HUB):
        if (path := Path(source).expanduser() / name).is_file():
            return path
        raise InputError(f"{path}: no such file. Give a model's folder, or {_HUB}OWNER/MODEL.")
    hub = extras.require("huggingface_hub", "pretrained")
    try:
        return Path(hub.hf_hub_download(source.removeprefix(_HUB), name))
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{name} of {source} cannot be loaded: {error}") from error


def read_weights(source: str) -> dict[str, np.ndarray]:
    """`source` is `hf://OWNER/MODEL` or a file's path. The format holds arrays only, never code."""
    reader = extras.require("safetensors.numpy", "pretrained")
    path = fetch(source, "model.safetensors") if source.startswith(_HUB) else Path(source)
    try:
        return reader.load_file(path.expanduser())
    except Exception as error:  # Nor do the reader's.
        raise InputError(f"The weights {source} cannot be loaded: {error}") from error
