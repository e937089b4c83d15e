"""Finds a table's header by the names of its columns, and reads the columns that are wanted."""

import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfagents_lab.data.reading import Reading, listed
from tfagents_lab.data.records import Record
from tfagents_lab.data.tabular import tables
from tfagents_lab.errors import InputError


class Column(NamedTuple):
    """A column that a reader wants. Users name it with `--ROLE_column`."""

    role: str
    flag: str = ""  # The value of that flag: a name, or a number from 1 if there is no header.
    usual: tuple[str, ...] = ()  # The names, in lower case, to look for if the flag is empty.


class Table(NamedTuple):
    path: Path
    header: list[str]
    names: dict[str, str]  # The name of each wanted column that the table has, by its role.
    rows: dict[int, dict[str, str]]  # The cells of those columns by role, for each row's number.

    def lack(self, column: Column) -> str:
        """Returns the message that says that a column is not there."""
        names = listed([repr(name[:30]) for name in self.header], most=12)
        return (
            f"{self.path}: has no {column.flag or column.role} column, but {names}. Name it with "
            f"--{column.role}_column."
        )


def read(path: Path, wanted: Sequence[Column], reading: Reading, hint: str = "") -> Table:
    """Reads those of the columns that the table has, of which the first must be one.

    Rows above the header are passed over. Bad rows go to `reading`, as does what was chosen.
    `hint` shows how to number the columns, if they are not one of inputs and one of labels.
    """
    numbered = wanted[0].flag.isdecimal()
    is_header = any if numbered else lambda cells: bool(_candidates(cells, wanted[0]))
    rows = tables.read_rows(path, is_header)
    top, header = _numbers(rows, wanted, reading) if numbered else _header(rows, wanted)
    places = {column.role: _place(path, header, column, reading.stored) for column in wanted}
    found = {role: place for role, place in places.items() if place is not None}
    table = Table(path, header, {role: header[place] for role, place in found.items()}, {})
    if wanted[0].role not in found:
        hint = hint or f"--{wanted[0].role}_column=1 --label_column=2"
        raise InputError(
            f"{table.lack(wanted[0])} If there is no header, number the columns: {hint}."
        )
    if len(header) == 1 and any(len(cells) > 1 for cells in rows.values()):
        rows = tables.read_rows(path, is_header, one_column=True)
    errors = []
    for number, cells in rows.items():
        repeats_header = cells == header and len(header) > 1 and not (numbered or reading.stored)
        if number > top and not repeats_header:
            try:
                table.rows[number] = _cells(Record(path, number), cells, len(header), found)
            except InputError as error:
                errors.append(InputError(str(error)))
    if errors and not table.rows:
        raise errors[0]
    for each in errors:
        reading.reject(each)
    chosen = ", ".join(f"{name!r} as the {role}" for role, name in table.names.items())
    below = f", below the header in row {top}" if top > min(rows) else ""
    reading.note("Tables", f"{path}, with {chosen}{below}")
    return table


def _header(rows: tables.Rows, wanted: Sequence[Column]) -> tuple[int, list[str]]:
    """Returns the number and the cells of the first of the rows that name the most columns."""

    def fit(number: int) -> tuple[int, int]:
        return sum(bool(_candidates(rows[number], each)) for each in wanted), len(rows[number])

    top = max(itertools.islice(rows, tables.MOST_TITLE_ROWS), key=fit)
    return top, rows[top]


def _numbers(
    rows: tables.Rows, wanted: Sequence[Column], reading: Reading
) -> tuple[int, list[str]]:
    """Returns the number of the row before the data, and the columns' numbers as their names."""
    first = min(rows)
    width = max(len(rows[first]), statistics.mode(map(len, rows.values())))
    named = sum(bool(_candidates(rows[first], each._replace(flag=""))) for each in wanted)
    has_header = first < 0 or (named > 1 and not reading.stored)
    return first if has_header else first - 1, [str(place + 1) for place in range(width)]


def _candidates(header: Sequence[str], column: Column) -> list[int]:
    """Returns the places of the names that could be the column, the likeliest first."""
    if column.flag and column.flag in header:
        return [place for place, name in enumerate(header) if name == column.flag]
    names = [_plain(name) for name in header]
    sought = [_plain(column.flag)] if column.flag else column.usual
    return [place for each in sought for place, name in enumerate(names) if name == each]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name[:200].lower())


def _place(path: Path, header: Sequence[str], column: Column, stored: bool) -> int | None:
    places = _candidates(header, column)
    if len(places) > 1 and not stored:
        names = list(dict.fromkeys(header[place] for place in places))
        if len(names) == 1:
            raise InputError(f"{path}: two columns are named {names[0][:50]!r}. Rename one.")
        raise InputError(
            f"{path}: the {column.role} could be in the column {' or '.join(map(repr, names))}. "
            f"Choose one with --{column.role}_column."
        )
    return places[0] if places else None


def _cells(row: Record, cells: list[str], width: int, places: dict[str, int]) -> dict[str, str]:
    if len(cells) > width:
        raise row.refuse(
            f"has {len(cells)} cells, and the table {width} column(s). Put a text that holds the "
            "delimiter in double quotes, or give each column a name."
        )
    chosen = {role: cells[place] if place < len(cells) else "" for role, place in places.items()}
    for role, cell in chosen.items():
        if cell == tables.NESTED:
            raise row.refuse(f"expected one {role}, not a list or an object.")
    return chosen
