"""Inputs, targets and sample weights from NumPy's files, by the names of their arrays."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.data.array_files import opened_npz
from tfagents_lab.data.own.reader import INPUTS, ROLES, TARGETS, WEIGHTS
from tfagents_lab.data.records import TRAIN, part_named
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.user_code import as_input_error

_log = logging.getLogger(__name__)

_ROLE_WORDS = {"x": INPUTS, "y": TARGETS, "w": WEIGHTS}


def read(path: Path) -> dict[str, tuple[Any, ...]]:
    """Returns `(inputs, targets, sample weights)` for each part, with None for what is absent.

    A name is `x`, `y` or `w`, with any part and any input's or output's name: `x_train_age`.
    """
    with opened_npz(path), np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    found: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    unused = []
    for name in arrays:
        if (meaning := _meaning(name)) is None:
            unused.append(name)
            continue
        part, role, key = meaning
        named = found[part][role]
        if key in named or (named and "" in (key, *named)):
            other = named.get(key) or next(iter(named.values()))
            raise InputError(f"{path}: either {other} or {name} could be the {role}. Keep one.")
        named[key] = name
    if not found or any(INPUTS not in roles for roles in found.values()):
        raise InputError(
            f"{path}: holds {', '.join(arrays) or 'nothing'}. Expected x and y, or pairs such as "
            "x_train and y_train."
        )
    if unused:
        _log.warning("%s: %s are not used, as they are no x, y or w.", path, ", ".join(unused))

    def nest(named: dict[str, str]) -> Any:
        return (
            arrays[named[""]] if "" in named else {k: arrays[v] for k, v in named.items()} or None
        )

    return {part: tuple(nest(roles[role]) for role in ROLES) for part, roles in found.items()}


def read_inputs(path: Path) -> Any:
    """Returns the one array of an `.npy` file, or the inputs of an `.npz` file of one part."""
    if path.suffix.lower() == ".npy":
        with as_input_error(f"{path} cannot be read as a plain array"):
            return np.load(path, mmap_mode="r", allow_pickle=False)
    if len(parts := read(path)) > 1:
        raise InputError(f"{path} has the parts {', '.join(parts)}. Save one of them alone, as x.")
    return next(iter(parts.values()))[0]


def _meaning(name: str) -> tuple[str, str, str] | None:
    """Returns the part, the role and the input's or output's name, which may be empty."""
    words = name.split("_")
    part = TRAIN
    for word in (words[0], words[-1], *words[1:2]):
        if named := part_named(word):
            part = named
            words.remove(word)
            break
    role = _ROLE_WORDS.get(words[0].lower()) if words else None
    return (part, role, "_".join(words[1:])) if role else None
