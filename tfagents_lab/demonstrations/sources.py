"""Opens what `--demonstrations` names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from tfagents_lab.demonstrations import npz
from tfagents_lab.demonstrations.source import Source
from tfagents_lab.errors import InputError


def open_all(names: Sequence[str]) -> list[Source]:
    """Returns each source once, however often it is named."""
    found = (source for name in names for source in _open(name))
    return list({Path(source.name).resolve(): source for source in found}.values())


def spaces_of(sources: Sequence[Source]) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Returns the spaces that a Minari data set declares, or else those that hold all arrays."""
    declared: list[Any] = [source for source in sources if not isinstance(source, npz.Archive)]
    if declared:
        return declared[0].spaces()
    return npz.common_spaces(sources)


def texts_of(sources: Sequence[Source]) -> Iterator[str]:
    """Yields the texts in their observations."""
    for source in (source for source in sources if source.has_text):
        for chunk in source.chunks():
            yield from _texts_in(chunk.observation)


def _texts_in(nest: Any) -> Iterator[str]:
    if isinstance(nest, dict | tuple):
        for part in nest.values() if isinstance(nest, dict) else nest:
            yield from _texts_in(part)
    elif isinstance(nest[0], str):
        yield from set(nest)


def _open(name: str) -> Sequence[Source]:
    path = Path(name)
    if path.is_file() and path.suffix.lower() not in (".hdf5", ".json"):
        return [npz.Archive(path)]
    from tfagents_lab.demonstrations import minari_sets  # It needs an extra.

    if folder := minari_sets.find(name):
        return [minari_sets.DataSet(folder)]
    if not path.exists():
        raise InputError(
            f"--demonstrations={name}: there is no such file or folder, nor a Minari data set of "
            "that id on this machine. `minari download ID` fetches one, and "
            "`python -m tfagents_lab.record` makes one."
        )
    found = [file for file in path.glob("[!.]*") if file.suffix.lower() == ".npz"]
    if not found:
        raise InputError(f"{path}: is neither a Minari data set nor a folder of .npz files.")
    return [npz.Archive(file) for file in sorted(found)]
