"""Finds users' files among what their systems leave in folders."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tfagents_lab.data.records import TRAIN, Parts, Record, part_named
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}

Suffixes = tuple[str, ...]


def entries(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _visible(folder)]


def having(paths: Iterable[Path], suffixes: Suffixes) -> list[Path]:
    return [path for path in paths if path.name.lower().endswith(suffixes)]


def find(folder: Path, suffixes: Suffixes) -> list[str]:
    """The paths from `folder` of all such files below it, in order. Others get one warning."""
    found: list[str] = []
    others: list[str] = []
    for name in _walk(folder, "", above=()):
        (found if name.lower().endswith(suffixes) else others).append(name)
    if not found:
        raise InputError(f"{folder}: holds no file that ends in {', '.join(suffixes)}.")
    if others:
        _log.warning(
            "%s: passing over %d other file(s), such as %s.", folder, len(others), others[0]
        )
    return found


def unlabelled(paths: Sequence[Path], suffixes: Suffixes) -> list[Record]:
    """These files, and those below these folders."""
    records = []
    for path in dict.fromkeys(paths):
        if path.is_dir():
            records += [Record(path, name) for name in find(path, suffixes)]
        else:
            records.append(Record(path.parent, path.name))
    return records


def stem(name: str) -> str:
    return re.sub(r"\.\w+(?<!\.gz)$|\.nii\.gz$", "", name, flags=re.IGNORECASE)


def output_names(records: Sequence[Record]) -> list[str]:
    """A relative path for each, without its suffix, that no other has."""
    paths = [os.path.abspath(record.path) for record in records]  # noqa: PTH100 (drops `..`)
    root = os.path.commonpath([Path(path).parent for path in paths])
    names = [os.path.relpath(path, root) for path in paths]
    stems = [stem(name) for name in names]
    return stems if len(set(stems)) == len(set(names)) else names


def by_part(paths: Iterable[Path]) -> dict[str, Path]:
    """Those whose names say which part they are."""
    parts: dict[str, Path] = {}
    for path in paths:
        if (part := part_named(path.name)) and parts.setdefault(part, path) != path:
            raise InputError(
                f"{path.parent}: both {parts[part].name} and {path.name} could be the {part} data. "
                "Name each part with --data, --validation_data and --test_data."
            )
    return parts


def read_folders(folder: Path, read: Callable[[Path], list[Record]]) -> Parts:
    """Reads `train/`, `val/` and `test/` if it has them, and else the folder itself."""
    inner = [path for path in entries(folder) if path.is_dir()]
    trains = [path for path in inner if part_named(path.name) == TRAIN]
    # A class may be named so too, but it holds no folders, and stands beside other classes.
    if any(path.is_dir() for train in trains for path in entries(train)) or (
        trains and all(part_named(path.name) for path in inner)
    ):
        return {part: read(path) for part, path in by_part(inner).items()}
    return {TRAIN: read(folder)}


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    if (real := folder.resolve()) in above:  # A link that leads back up.
        return
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", (*above, real))
        else:
            yield prefix + entry.name


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listed:
            found = sorted(listed, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}.") from None
    return [
        e for e in found if not e.name.startswith((".", "~$")) and e.name.lower() not in _LITTER
    ]
