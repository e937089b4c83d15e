"""Pretrained weights, from local files or from the Hugging Face hub."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import torch_files
from tfagents_lab.plumbing import extras

HUB = "hf://"
_WRAPPERS = ("module.", "_orig_mod.")  # The prefixes of `DataParallel` and `torch.compile`.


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

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def of_module(self, module: str) -> "Weights":
        """Returns the arrays of one PyTorch module by their last names, and notes them as used.

        An underscore in `module` may stand for a dot, which a Keras layer's name should not have.
        """
        wanted = module.replace(".", "_")
        own = [name for name in self if name.rpartition(".")[0].replace(".", "_") == wanted]
        return Weights({name.rpartition(".")[2]: self[name] for name in own}, self.source)

    def left_over(self, unneeded: Sequence[str] = ()) -> list[str]:
        """Returns the unused names that match none of these patterns, such as `fc.*`."""
        return sorted(
            name
            for name in self._unused
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in unneeded)
        )

    def require_all_used(self, model: str, unneeded: Sequence[str]) -> None:
        if left := self.left_over(unneeded):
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
    if not source.startswith(HUB):
        if (path := Path(source).expanduser() / name).is_file():
            return path
        raise InputError(f"{path}: no such file. Give a model's folder, or {HUB}OWNER/MODEL.")
    hub = extras.require("huggingface_hub", "pretrained")
    try:
        return Path(hub.hf_hub_download(source.removeprefix(HUB), name))
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{name} of {source} cannot be loaded: {error}") from error


def read_weights(source: str, prefix: str = "") -> Weights:
    """Reads `hf://OWNER/MODEL`, a safetensors file or a file of `torch.save`, and runs no code.

    Names that begin with `prefix` lose it.
    """
    path = fetch(source, "model.safetensors") if source.startswith(HUB) else Path(source)
    is_safetensors = path.suffix.lower() == ".safetensors"
    arrays = (_read_safetensors if is_safetensors else torch_files.read)(path.expanduser())
    while arrays and all(name.startswith(_WRAPPERS) for name in arrays):
        arrays = {name.partition(".")[2]: array for name, array in arrays.items()}
    return Weights({name.removeprefix(prefix): arrays[name] for name in arrays}, source)


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    reader = extras.require("safetensors.numpy", "pretrained")
    try:
        return dict(reader.load_file(path))
    except Exception as error:  # Its errors share no base class either.
        raise InputError(f"The weights {path} cannot be loaded: {error}") from error
