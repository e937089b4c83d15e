"""Finds texts and their labels: in tables, or in a folder of .txt files for each class."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfagents_lab.data import classes, listing
from tfagents_lab.data.reading import Reading, UnlabelledError
from tfagents_lab.data.records import TRAIN, Parts, Record, parts_named
from tfagents_lab.data.tabular import labelled_tables, tables
from tfagents_lab.data.tabular.columns import Column
from tfagents_lab.data.tabular.labelled_tables import Layout
from tfagents_lab.errors import InputError

_TXT = (".txt",)
_FIRST_RELEASE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_TEXTS = ("text", "sentence", "utterance", "question", "query", "review", "message", "content")
_SHARD = re.compile(r"-\d+-of-\d+[-0-9a-f]*(?=\.)")  # As in train-00000-of-00002.parquet.
_NO_CLASS = ("unsup", "unlabelled", "unlabeled")  # IMDB's reviews come with the first.


def text_column(flag: str) -> Column:
    """Returns the column that holds the texts, given the value of `--text_column`."""
    return Column("text", flag, _TEXTS)


def read(path: Path, layout: Layout, reading: Reading) -> Parts:
    """Returns the labelled texts of a table, of a folder of tables, or of class folders."""
    if files := _tables_by_part(path, reading.stored) if path.is_dir() else [(TRAIN, path)]:
        return labelled_tables.read(files, layout, reading)
    if not _text_folders(path):
        raise InputError(
            f"{path}: expected a table such as train.csv there, or a folder of .txt files for each "
            "class. Name a file."
        )
    return listing.read_folders(
        path, lambda part: _read_classes(part, layout, reading), reading, _TXT, layout.classes
    )


def read_unlabelled(
    paths: Sequence[Path], column: Column, whole_files: bool, reading: Reading
) -> list[Record]:
    """Returns the texts of tables and of .txt files, which hold one each or one on each line."""
    records = []
    for file in listing.unlabelled(paths, (*tables.SUFFIXES, *_TXT)):
        if not listing.having([file.path], _TXT):
            records += labelled_tables.read_unlabelled(file.path, column, reading)
        elif whole_files:
            records += _with_contents([file], reading)
        else:
            records += _read_lines(file.path, column, reading)
    return records


def _tables_by_part(folder: Path, stored: bool) -> list[tuple[str, Path]]:
    """Returns the tables of a folder with their parts, or none if it holds class folders."""
    files = [path for path in listing.entries(folder) if not path.is_dir()]
    found = listing.having(files, _FIRST_RELEASE_SUFFIXES) if stored else _tables_among(files)
    wholes = {path: path.with_name(_SHARD.sub("", path.name)) for path in found}
    distinct = list(dict.fromkeys(wholes.values()))
    parts = listing.by_part(distinct, stored)
    if not stored and TRAIN not in parts and len(_text_folders(folder)) > 1:
        return []
    if len(distinct) == 1:
        parts = {TRAIN: distinct[0]}
    return [(part, path) for part in parts for path in found if wholes[path] == parts[part]]


def _tables_among(files: Sequence[Path]) -> list[Path]:
    """Leaves out .json and .txt files that are likelier to be notes on the data than the data."""
    named = parts_named(path.name for path in files)
    found = listing.having(files, tables.SUFFIXES)
    likely = [path for path in found if path.name in named or path.suffix.lower() != ".json"]
    return likely or found or [path for path in listing.having(files, _TXT) if path.name in named]


def _text_folders(folder: Path) -> list[Path]:
    inner = (path for path in listing.entries(folder) if path.is_dir())
    return [path for path in inner if any(path.rglob("*.[tT][xX][tT]"))]


def _read_classes(folder: Path, layout: Layout, reading: Reading) -> list[Record]:
    records = []
    for name in listing.find(folder, _TXT):
        label, inside, _ = name.partition("/")
        if inside and (label.lower() not in _NO_CLASS or label in layout.classes):
            records.append(Record(folder, name, classes.tidy(label)))
    if not records:
        raise UnlabelledError(
            f"{folder}: its texts have no labels. Put them in a folder per class."
        )
    return _with_contents(records, reading)


def _with_contents(files: Sequence[Record], reading: Reading) -> list[Record]:
    records = []
    for file in files:
        try:
            if not (text := tables.read_text(file.path).strip()):
                raise file.refuse("is empty.")
            records.append(file._replace(content=text))
        except InputError as error:
            reading.reject(error, file.path)
    return records


def _read_lines(path: Path, column: Column, reading: Reading) -> list[Record]:
    """Returns a text for each line, unless the file is a table, as Excel's Unicode Text is."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", tables.read_text(path))]
    header = next(filter(None, lines), "").lower().split("\t")
    if not any(lines):
        raise InputError(f"{path}: holds no texts.")
    if len(header) > 1 and {column.flag.lower(), *column.usual} & set(filter(None, header)):
        return labelled_tables.read_unlabelled(path, column, reading)
    return [Record(path, number, content=line) for number, line in enumerate(lines, 1) if line]
