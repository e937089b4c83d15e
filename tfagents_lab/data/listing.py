"""Finds users' files among what their systems leave in folders."""

import logging
import os
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from pathlib import Path

from tfagents_lab.data.reading import Reading, listed
from tfagents_lab.data.records import TRAIN, Parts, Record, part_named, parts_named
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_NO_CLASS = re.compile(r"unlabell?ed|unsup|predict|(?<![a-z])pred$", re.IGNORECASE)

Suffixes = tuple[str, ...]


def entries(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _visible(folder)]


def having(paths: Iterable[Path], suffixes: Suffixes) -> list[Path]:
    return [path for path in paths if path.name.lower().endswith(suffixes)]


def below(folder: Path, suffixes: Suffixes) -> Iterator[str]:
    """Yields the paths from `folder` of all such files below it, in order."""
    return (name for name in _walk(folder, "", above=()) if name.lower().endswith(suffixes))


def find(folder: Path, suffixes: Suffixes) -> list[str]:
    """Returns what `below` yields, which has to be something."""
    if found := list(below(folder, suffixes)):
        return found
    raise InputError(f"{folder}: holds no file that ends in {', '.join(suffixes)}.")


def unlabelled(paths: Sequence[Path], suffixes: Suffixes) -> list[Record]:
    """Returns a record for each of these files, and for each below these folders."""
    records = []
    for path in dict.fromkeys(paths):
        if path.is_dir():
            found = [Record(path, name) for name in find(path, suffixes)]
            name_unused(path, [record.path for record in found])
            records += found
        else:
            records.append(Record(path.parent, path.name))
    return records


def name_unused(folder: Path, used: Iterable[Path]) -> None:
    """Warns of the files below a folder that are neither among `used` nor in a folder that is."""
    root = os.path.abspath(folder)  # noqa: PTH100 (drops `..`)
    known = {os.path.abspath(path) for path in used}  # noqa: PTH100
    unused, _ = _unused(root, known, above=())
    if unused:
        _log.warning("%s: not used: %s.", folder, listed(unused))


def stem(name: str) -> str:
    return re.sub(r"\.\w+(?<!\.gz)$|\.nii\.gz$", "", name, flags=re.IGNORECASE)


def output_names(records: Sequence[Record]) -> list[str]:
    """Returns a relative path for each, without its suffix, that no other has."""
    paths = [os.path.abspath(record.path) for record in records]  # noqa: PTH100 (drops `..`)
    root = os.path.commonpath([Path(path).parent for path in paths])
    names = [os.path.relpath(path, root) for path in paths]
    stems = [stem(name) for name in names]
    return stems if len(set(stems)) == len(set(names)) else names


def by_part(paths: Iterable[Path], stored: bool = False) -> dict[str, Path]:
    """Returns those whose names say which part they are."""
    paths = list(paths)
    named = parts_named((path.name for path in paths), stored)
    parts: dict[str, Path] = {}
    for path in paths:
        if (part := named.get(path.name)) and parts.setdefault(part, path) != path:
            raise InputError(
                f"{path.parent}: both {parts[part].name} and {path.name} could be the {part} data. "
                "Name each part with --data, --validation_data and --test_data."
            )
    return parts


def read_folders(
    folder: Path,
    read: Callable[[Path], list[Record]],
    reading: Reading | None = None,
    class_files: Suffixes = (),
    classes: Collection[str] = (),
) -> Parts:
    """Reads `train/`, `val/`, `test/` and their like if it has them, and else the folder itself.

    Where inner folders are classes, give the suffixes of their files and the value of `--classes`,
    by which a class named `train` is told from the training part.
    """
    reading = reading or Reading()
    inner = [path for path in entries(folder) if path.is_dir()]
    if _are_parts(inner, reading.stored, class_files, classes):
        filled = [path for path in inner if not class_files or any(below(path, class_files))]
        parts = by_part(filled, reading.stored)
        reading.note("Folders", ", ".join(f"{path} ({part})" for part, path in parts.items()))
        return reading.parts(parts, read)
    reading.note("Folders", str(folder))
    return {TRAIN: read(folder)}


def _are_parts(
    folders: Sequence[Path], stored: bool, class_files: Suffixes, classes: Collection[str]
) -> bool:
    """Tells whether these folders are the parts of a data set, and not its classes."""
    named = parts_named((path.name for path in folders), stored)
    trains = [path for path in folders if part_named(path.name, stored) == TRAIN]
    within = {path.name for train in trains for path in entries(train) if path.is_dir()}
    others = [path for path in folders if path.name not in named]
    if stored or not class_files or not trains:
        return bool(within or (trains and not others))
    if trains[0].name in classes and trains[0].name not in within:
        return False
    others = [p for p in others if not _NO_CLASS.search(p.name) and any(below(p, class_files))]
    if not within or not others:
        return not others
    if len(named) > len(trains) or any(e.name in within for path in others for e in entries(path)):
        return True
    if len(others) > 1 or having(entries(trains[0]), class_files):
        return False
    raise InputError(
        f"{trains[0]}: could be the training part, or a class beside {others[0].name}. For the "
        f"one, give --data={trains[0]}; for the other, --classes={others[0].name},{trains[0].name}."
    )


def _unused(folder: str, known: Container[str], above: tuple[Path, ...]) -> tuple[list[str], bool]:
    """Returns the unused names in a folder, and whether anything in it is used."""
    if (real := Path(folder).resolve()) in above:
        return [], False
    names = []
    any_used = False
    for entry in _visible(Path(folder)):
        if entry.path in known:
            any_used = True
        elif not entry.is_dir():
            names.append(entry.name)
        elif not os.access(entry.path, os.R_OK | os.X_OK):
            names.append(f"{entry.name}/")
        else:
            inner, used = _unused(entry.path, known, (*above, real))
            any_used |= used
            whole = not used and len(inner) > 1
            names += [f"{entry.name}/"] if whole else [f"{entry.name}/{name}" for name in inner]
    return names, any_used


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
