"""Tables with an example and its label in each row, and perhaps its part and its group."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tfagents_lab.data import classes
from tfagents_lab.data.reading import Reading, UnlabelledError, listed
from tfagents_lab.data.records import TRAIN, Parts, Record, parts_named
from tfagents_lab.data.tabular import columns
from tfagents_lab.data.tabular.columns import Column, Table
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

_LABELS = ("label", "category", "intent", "class", "target", "sentiment")
_SPLIT = Column("split", usual=("split",))
_HIDDEN = "-1"  # The label of all rows in the test parts that Hugging Face publishes without any.


class Layout(NamedTuple):
    """The column of the examples, and the flags that say how to read the other columns."""

    content: Column
    label_column: str = ""
    group_column: str = ""
    classes: Sequence[str] = ()
    needs_groups: bool = True  # If not, the table of training data may lack the group column too.
    needs_labels: bool = True  # If not, no label is looked for, and every record's is None.


def read(files: Iterable[tuple[str, Path]], layout: Layout, reading: Reading) -> Parts:
    """Reads each table as its part, unless it has a `split` column.

    A record's `content` is its cell of `layout.content`. Spellings of one label are merged, rows
    without a label are left out aloud, and a held-out table without any is left for `predict`.
    """
    files = list(files)
    parts: Parts = {}
    for part, path in files:
        reading.use(path)
        try:
            for its_part, record in _read_table(path, part, layout, reading):
                parts.setdefault(its_part, []).append(record)
        except UnlabelledError:
            if part == TRAIN or TRAIN not in dict(files):
                raise
            reading.leave_unlabelled(path)
    if reading.stored or not layout.needs_labels:
        return parts
    return _with_one_spelling(parts, layout, reading)


def read_unlabelled(path: Path, content: Column, reading: Reading) -> list[Record]:
    """Returns a record for each row that has a cell in this column."""
    rows = _filled_rows(columns.read(path, [content], reading), content.role)
    return [Record(path, number, content=row[content.role]) for number, row in rows.items()]


def _read_table(
    path: Path, part: str, layout: Layout, reading: Reading
) -> list[tuple[str, Record]]:
    role = layout.content.role
    label = Column("label", layout.label_column, _LABELS)
    group = Column("group", layout.group_column)
    wanted = [layout.content, label] if reading.stored else [layout.content, label, group, _SPLIT]
    if not layout.needs_labels:
        wanted.remove(label)
    table = columns.read(path, wanted, reading)
    if layout.needs_labels and "label" not in table.names:
        raise UnlabelledError(table.lack(label))
    if group.flag and "group" not in table.names and layout.needs_groups and part == TRAIN:
        raise InputError(table.lack(group))
    rows = _filled_rows(table, role)
    if layout.needs_labels and not reading.stored:
        rows = _labelled_rows(path, rows, classes.given(layout.classes))
    named = parts_named(dict.fromkeys(row.get("split", "") for row in rows.values()))
    found = []
    for number, row in rows.items():
        name = classes.tidy(row["label"]) if layout.needs_labels else None
        record = Record(path, number, name, row[role])
        if row.get("group"):
            record = record._replace(group=classes.plain(row["group"]))
        if "split" not in row or row["split"] in named:
            found.append((named.get(row.get("split", ""), part), record))
        else:
            reason = f"its split is {row['split'][:50]!r}, and not train, validation or test."
            error = record.refuse(f"{reason} If the column means something else, rename it.")
            if not named:
                raise error
            reading.reject(error)
    return found


def _filled_rows(table: Table, role: str) -> dict[int, dict[str, str]]:
    rows = {number: row for number, row in table.rows.items() if row[role]}
    if not rows:
        raise InputError(f"{table.path}: holds no {role}s.")
    _say_left_out(table.path, table.rows.keys() - rows.keys(), f"{role} is empty")
    return rows


def _labelled_rows(
    path: Path, rows: dict[int, dict[str, str]], given: Sequence[str]
) -> dict[int, dict[str, str]]:
    labels = {row["label"] for row in rows.values()}
    absent = classes.missing(labels, given)
    if absent == labels or (labels == {_HIDDEN} and _HIDDEN not in given):
        raise UnlabelledError(f"{path}: no row has a label. Check --label_column.")
    kept = {number: row for number, row in rows.items() if row["label"] not in absent}
    words = sorted(absent - {""})
    cause = " or ".join(["empty"] * ("" in absent) + words)
    advice = f" If {words[0]} is a class, list all classes in --classes." if words else ""
    _say_left_out(path, rows.keys() - kept.keys(), f"label is {cause}", advice)
    return kept


def _say_left_out(path: Path, numbers: set[int], cause: str, advice: str = "") -> None:
    if numbers:
        rows = listed([str(number) for number in sorted(numbers)], most=10)
        count = f"{len(numbers):,}"
        _log.warning("%s: leaving out %s row(s) whose %s: %s.%s", path, count, cause, rows, advice)


def _with_one_spelling(parts: Parts, layout: Layout, reading: Reading) -> Parts:
    labels = (record.label for records in parts.values() for record in records)
    names = classes.spellings(labels, classes.given(layout.classes))
    if merged := [f"{label[:50]} as {name[:50]}" for label, name in names.items() if label != name]:
        reading.note("Spellings", listed(merged))
    return {
        part: [record._replace(label=names[record.label]) for record in records]
        for part, records in parts.items()
    }
