"""Pretrained weights, from local files or from the Hugging Face hub."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

_HUB = "hf://"


class Weights(Mapping[str, np.ndarray]):
    """The arrays of a file by their names. It notes which have been looked up.

    A larger model of one family has all the names of a smaller one, so a loader ends with
    `require_all_used`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], source: str) -> None:
        self.source = source
        self._arrays = arrays
        self._unused = set(arrays)

    def __getitem__(self, name: str) -> np.ndarray:
        self._unused.discard(name)
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def require_all_used(self, model: str, unneeded: Sequence[str]) -> None:
        """Raises if an array is left that matches none of these patterns, such as `fc.*`."""
        left = sorted(
            name
            for name in self._unused
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in unneeded)
        )
        if left:
            raise InputError(
                f"{self.source} is not {model}: {len(left):,} of its weights are left over, such "
                f"as {left[0]}."
            )


def require_none_left_over(path: Path, model: str, variables: int) -> None:
    """Raises if a `.weights.h5` file holds more than so many arrays, besides those of a dense top.

    Keras takes from such a file what a model needs, and passes over the rest.
    """
    names: list[str] = []
    with h5py.File(path) as file:
        file.visit(names.append)
        arrays = [name for name in names if isinstance(file[name], h5py.Dataset)]
    found = sum(not name.startswith(("optimizer", "metrics", "layers/dense/")) for name in arrays)
    if found > variables:
        raise InputError(
            f"{path} is not {model}: {found - variables:,} of its weights are left over."
        )


def fetch(source: str, name: str) -> Path:
    """Returns a file of the model at `hf://OWNER/MODEL`, or in a folder."""
    if not source.startswith(_HUB):
        if (path := Path(source).expanduser() / name).is_file():
            return path
        raise InputError(f"{path}: no such file. Give a model's folder, or {_HUB}OWNER/MODEL.")
    hub = extras.require("huggingface_hub", "pretrained")
    try:
        return Path(hub.hf_hub_download(source.removeprefix(_HUB), name))
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{name} of {source} cannot be loaded: {error}") from error


def read_weights(source: str, prefix: str = "") -> Weights:
    """Reads `hf://OWNER/MODEL` or a safetensors file, which holds arrays only, and never code.

    Names that begin with `prefix` lose it.
    """
    reader = extras.require("safetensors.numpy", "pretrained")
    path = fetch(source, "model.safetensors") if source.startswith(_HUB) else Path(source)
    try:
        arrays = reader.load_file(path.expanduser())
    except Exception as error:  # Nor do the reader's.
        raise InputError(f"The weights {source} cannot be loaded: {error}") from error
    return Weights({name.removeprefix(prefix): arrays[name] for name in arrays}, source)
