"""The rows of CSV and TSV files, as spreadsheets and programs write them."""

import csv
import io
import re
from pathlib import Path

from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

Rows = dict[int, list[str]]  # By the number that a spreadsheet shows. Empty ones are left out.


def read_text(path: Path) -> str:
    data = documents.read_bytes(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8. Save the file as UTF-8.") from None


def read_rows(path: Path) -> Rows:
    """Cells are stripped, and rows have no empty cells at their ends."""
    text = re.sub(r"\Asep=.\r?\n", "", read_text(path))  # A hint to Excel.
    first = re.sub(r'"[^"]*"', "", re.split(r"[\r\n]", text.lstrip(), maxsplit=1)[0])
    tabbed = path.suffix.lower() == ".tsv" or "\t" in first
    delimiter = "\t" if tabbed else max(",;", key=first.count)
    try:
        rows = _split(path, text, delimiter, quoted=True)
    except InputError:
        if not tabbed:
            raise
        return _split(path, text, delimiter, quoted=False)  # Programs leave a TSV's quotes as is.
    if tabbed and any("\t" in cell for row in rows.values() for cell in row):
        lines = _split(path, text, delimiter, quoted=False)
        if len({len(row) for row in lines.values()}) == 1:  # Two such quotes had joined rows.
            return lines
    return rows


def _split(path: Path, text: str, delimiter: str, quoted: bool) -> Rows:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows, number = {}, 0
    try:
        for number, row in enumerate(reader, start=1):
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows[number] = cells
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Check its quotes.") from None
    if not rows:
        raise InputError(f"{path}: is empty.")
    return rows
