"""CSV for users to open, in which their own text stays text."""

import csv
import io
import re
from collections.abc import Iterable


def to_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    cells = ([cell(each) if isinstance(each, str) else each for each in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue().encode(errors="backslashreplace")


def cell(text: str) -> str:
    """Returns the text on one line, such that a spreadsheet does not take it for a formula."""
    text = re.sub(r"[\x00-\x1f]", " ", text)
    is_number = re.fullmatch(r"[+-]\d+(\.\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text
