"""Pretrained weights, from a local safetensors file or from the Hugging Face hub."""

from pathlib import Path

import numpy as np

from tfagents_lab.errors import InputError

_HUB = "hf://"


def read_weights(source: str) -> dict[str, np.ndarray]:
    """`source` is `hf://OWNER/MODEL` or a file's path. The format holds arrays only, never code."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError as error:
        raise InputError(
            'Pretrained weights need an extra: run `pip install ".[pretrained]"` in the checkout.'
        ) from error
    try:
        if source.startswith(_HUB):
            return load_file(hf_hub_download(source.removeprefix(_HUB), "model.safetensors"))
        return load_file(Path(source).expanduser())
    except Exception as error:  # The hub's client and the reader share no base class.
        raise InputError(f"The weights {source} cannot be loaded: {error}") from error
