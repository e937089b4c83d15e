"""Finds the files of keypoints in a data set's folder, and has each read in its own layout."""

from collections.abc import Sequence
from pathlib import Path

from tfagents_lab.data import listing
from tfagents_lab.data.keypoints import coco, deeplabcut, mpii
from tfagents_lab.data.reading import Reading, UnlabelledError
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION, Parts, Record, parts_named
from tfagents_lab.data.vision import images
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

_TABLES = ("CollectedData*.csv", "labeled-data/*/CollectedData*.csv", "*/CollectedData*.csv")
_OTHER_TASKS = ("captions", "instances", "image_info", "panoptic", "stuff")  # Of COCO's files.


def read(path: Path, reading: Reading) -> Parts:
    """Returns records whose content is an image's path, and whose label is a `Pose`."""
    if path.is_dir():
        return _read_folder(path, reading)
    reading.note("Labels", str(path))
    if _is_json(path):
        return _read_json(path, reading)
    return {TRAIN: deeplabcut.read([path], reading)}


def read_unlabelled(paths: Sequence[Path], reading: Reading) -> list[Record]:
    """Returns a record for each image, and for each subject that a JSON file gives a box for."""
    found = listing.unlabelled([path for path in paths if not _is_json(path)], images.SUFFIXES)
    records = [record._replace(content=record.path) for record in found]
    for path in filter(_is_json, dict.fromkeys(paths)):
        subjects = _joined(_read_json(path, reading, labelled=False))
        if not subjects and not reading.faults:
            raise InputError(f"{path}: has no boxes. Give the images themselves.")
        records += subjects
    return records


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json" and not path.is_dir()


def _read_folder(folder: Path, reading: Reading) -> Parts:
    for pattern in _TABLES:
        if found := sorted(folder.glob(pattern)):
            return _read_tables(folder, found, reading)
    files = _json_parts(folder, reading.stored)
    reading.note("Labels", ", ".join(map(str, files.values())))
    parts = _read_json(files.pop(TRAIN), reading)
    held_out = {}
    for part, path in files.items():
        try:
            held_out[part] = _joined(_read_json(path, reading))
        except UnlabelledError:
            reading.leave_unlabelled(path)
    # MPII's test set has no public labels, so papers report on its validation set.
    if list(held_out) == [VALIDATION] and any(r.label.head is not None for r in parts[TRAIN]):
        return parts | {TEST: held_out[VALIDATION]}
    return parts | held_out


def _read_tables(folder: Path, tables: list[Path], reading: Reading) -> Parts:
    """Tables are one whole, unless each is named as a part, or lies in a folder that is."""
    names = {table: table.relative_to(folder).as_posix() for table in tables}
    reading.note("Labels", f"{len(tables):,} table(s) of DeepLabCut in {folder}")
    named = parts_named(name for name in names.values() if not name.startswith("labeled-data/"))
    if reading.stored or len(named) < len(names) or TRAIN not in named.values():
        return {TRAIN: deeplabcut.read(tables, reading)}
    return {
        part: deeplabcut.read([table for table in tables if named[names[table]] == part], reading)
        for part in named.values()
    }


def _json_parts(folder: Path, stored: bool) -> dict[str, Path]:
    """Returns each part's JSON file. A file that is alone holds all the data."""
    for place in (folder / "annot", *[folder / "annotations"] * (not stored), folder):
        files = _json_files(place) if place.is_dir() else []
        parts = listing.by_part(files, stored)
        if TRAIN in parts:
            return {part: path for part, path in parts.items() if not stored or part != TEST}
        if len(files) == 1:
            return {TRAIN: files[0]}
    inner = listing.by_part(path for path in listing.entries(folder) if path.is_dir())
    parts = {part: own[0] for part, path in inner.items() if len(own := _json_files(path)) == 1}
    if TRAIN not in parts:
        raise InputError(
            f"{folder}: has neither CollectedData*.csv nor a JSON file of training data, such as "
            "annotations/train.json. Name the file."
        )
    return parts


def _json_files(folder: Path) -> list[Path]:
    """Returns the files of keypoints, without the captions and outlines that lie beside them."""
    files = listing.having(listing.entries(folder), (".json",))
    if any(path.name.startswith("person_keypoints") for path in files):
        return [path for path in files if not path.name.startswith(_OTHER_TASKS)]
    return files


def _read_json(path: Path, reading: Reading, labelled: bool = True) -> Parts:
    """Reads the subjects with their keypoints, or if not `labelled`, with their boxes alone."""
    reading.use(path)
    document = documents.read_json(path)
    if isinstance(document, dict):
        return {TRAIN: coco.read(path, document, reading, labelled)}
    if isinstance(document, list) and document:
        return mpii.read(path, document, reading, labelled)
    raise InputError(f"{path}: expected COCO's images and annotations, or MPII's list of people.")


def _joined(parts: Parts) -> list[Record]:
    return [record for part in parts.values() for record in part]
