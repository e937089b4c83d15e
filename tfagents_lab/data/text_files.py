"""Texts and their labels from CSV, TSV and JSON Lines files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfagents_lab.data import classes, tables
from tfagents_lab.data.records import Record
from tfagents_lab.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")

_USUAL_NAMES = {
    "text": ("text", "sentence", "utterance", "question", "query", "review", "message", "content"),
    "label": ("label", "category", "intent", "class", "target", "sentiment"),
}


def read(path: Path, columns: Mapping[str, str]) -> list[Record]:
    """`columns` has the flag for the `text`, and unless they are not needed, for the `label`."""
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        rows = _read_lines(path)
    else:
        rows = _read_table(path, numbered=columns["text"].isdecimal())
    records, chosen = [], dict[str, str]()
    for number, row in rows:
        chosen = chosen or {role: _choose(path, list(row), role, columns[role]) for role in columns}
        record = Record(path, number)
        cells = {role: _as_text(record, role, row.get(name)) for role, name in chosen.items()}
        label = classes.tidy(cells["label"]) if "label" in cells else None
        records.append(record._replace(label=label, content=cells["text"]))
    if not records:
        raise InputError(f"{path}: holds no texts.")
    return records


def read_plain(path: Path) -> list[Record]:
    """A text on each line."""
    if not (lines := list(_lines(path))):
        raise InputError(f"{path}: holds no texts.")
    return [Record(path, number, content=line) for number, line in lines]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(tables.read_text(path).split("\n"), start=1):
        if line.strip():
            yield number, line.strip()


def _read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in _lines(path):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise Record(path, number).refuse(
                'expected one JSON object, as {"text": ..., "label": ...}.'
            )
        yield number, row


def _read_table(path: Path, numbered: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    rows = tables.read_rows(path)
    header = rows[min(rows)] if numbered else rows.pop(min(rows))
    names = [str(column + 1) for column in range(len(header))] if numbered else header
    if repeated := [name for name in names[:1000] if name and names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0][:50]!r}.")
    for number, cells in rows.items():
        if len(cells) > len(names):
            raise Record(path, number).refuse(
                f"has {len(cells)} cells, and the first row {len(names)}. Put a text that holds "
                "the separator in double quotes."
            )
        yield number, dict.fromkeys(names) | dict(zip(names, cells, strict=False))


def _choose(path: Path, names: Sequence[str], role: str, flag: str) -> str:
    for wanted in [flag.lower()] if flag else _USUAL_NAMES[role]:
        for name in names:
            if name.lower() == wanted:
                return name
    listed = ", ".join(repr(name[:30]) for name in names[:12])
    raise InputError(
        f"{path}: has no {flag or role} column, but {listed}. Name it with --{role}_column. If "
        "there is no header, number both: --text_column=1 --label_column=2."
    )


def _as_text(record: Record, role: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise record.refuse(f"expected one {role}, not a list or an object.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or value != value or not str(value).strip():
        raise record.refuse(f"the {role} is missing.")
    return str(value).strip().encode(errors="replace").decode()  # JSON may hold half a character.
