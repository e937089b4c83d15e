"""The cells of a table, whether it was saved as CSV, TSV, JSON, an Excel workbook or Parquet."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfagents_lab.data.reading import listed
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.plumbing import extras

with extras.needed("data"):
    import chardet
    import clevercsv

_log = logging.getLogger(__name__)

Rows = dict[int, list[str]]  # By the number that a spreadsheet shows. Empty ones are left out.
_RawRows = Iterator[tuple[int, Sequence[Any]]]
_RowTest = Callable[[list[str]], bool]

MAX_CELLS = 50_000_000
MOST_TITLE_ROWS = 50  # A header is looked for in so many rows.
NESTED = "[a list or an object]"  # Stands for such a value of a JSON or Parquet file.

_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm")
_PLAIN = (".csv", ".tsv", *_JSON)
SUFFIXES = (*_PLAIN, *(f"{suffix}.gz" for suffix in _PLAIN), *_WORKBOOKS, ".parquet")

# Windows-1252 is the only Latin code page, because a few accents cannot tell those apart.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030"),
)
_DELIMITERS = ",;\t|"
_MOST_SHEETS = 20  # That are searched for a header.
_QUOTATION = re.compile(r'(?m)(^|\t)"([^"\t\n]|"")++"[^\t\r\n]')  # In a cell that goes on after it.
_SAMPLE = 2**16  # Characters.


def read_rows(path: Path, is_header: _RowTest = any, one_column: bool = False) -> Rows:
    """Returns stripped cells, with no empty ones at the ends of rows.

    The keys of JSON objects and the names of Parquet's columns make a row before the first.
    `is_header` chooses among a workbook's sheets. With `one_column`, a file of text is known to
    have no delimiter.
    """
    name = path.name.lower()
    if name.endswith((".xls", ".ods", ".numbers")):
        raise InputError(f"{path}: this format cannot be read. Save it as .xlsx or .csv.")
    if name.endswith(_WORKBOOKS):
        raw_rows = _workbook_rows(path, is_header)
    elif name.endswith(".parquet"):
        raw_rows = _parquet_rows(path)
    elif name.removesuffix(".gz").endswith(_JSON):
        raw_rows = _json_rows(path)
    else:
        raw_rows = _delimited_rows(path, one_column)
    if not (rows := _tidied(path, raw_rows)):
        raise InputError(f"{path}: is empty.")
    return rows


def read_text(path: Path) -> str:
    """Returns the characters of a file of text, which may be gzipped."""
    return _decoded(path)[0]


def _table_text(path: Path) -> str:
    """Returns the characters, and names a code page, as one is never known for certain."""
    text, encoding = _decoded(path)
    if not (text.isascii() or encoding.lower().startswith("utf")):
        first = next(index for index, character in enumerate(text) if not character.isascii())
        _log.warning(
            "%s is read as %s, which gives %r. If that is garbled, save the file as UTF-8.",
            path,
            encoding,
            text[max(0, first - 15) : first + 15],
        )
    return text


def _decoded(path: Path) -> tuple[str, str]:
    data = documents.read_bytes(path)
    if path.suffix.lower() == ".gz":
        data = _unzipped(path, data)
    shown = data.replace(b"\x1b", b" ")  # chardet takes a log's colour codes for binary data.
    found = chardet.detect(shown, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if (encoding := found["encoding"]) is None:
        raise InputError(f"{path}: is not a file of text, or is full of control characters.")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: cannot be decoded. Save it as UTF-8.") from None


def _unzipped(path: Path, data: bytes) -> bytes:
    size = 0
    try:
        with gzip.open(io.BytesIO(data)) as file:  # A first pass that keeps nothing.
            while block := file.read(2**22):
                size += len(block)
                _check_size(path, size=size)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a gzip file: {error}.") from None


def _check_size(path: Path, size: int = 0, cells: int = 0) -> None:
    if size > documents.MAX_BYTES:
        raise InputError(
            f"{path}: unpacked, is larger than the limit of {documents.MAX_BYTES:,} bytes."
        )
    if cells > MAX_CELLS:
        raise InputError(f"{path}: has more than the limit of {MAX_CELLS:,} cells.")


def _tidied(path: Path, raw_rows: _RawRows) -> Rows:
    """Returns the rows as text, counting as it goes, since a compressed file may repeat cells."""
    rows: Rows = {}
    size = 0
    count = 0
    for number, values in raw_rows:
        cells = [_cell(value) for value in values]
        size += sum(map(len, cells))
        count += len(cells) + 1
        _check_size(path, size, count)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows[number] = cells
    return rows


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip().encode(errors="replace").decode()  # JSON may hold half a character.
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return NESTED
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _delimited_rows(path: Path, one_column: bool) -> _RawRows:
    text = re.sub(r"\Asep=.\r?\n", "", _table_text(path))  # A hint to Excel, and no row.
    delimiter, quoted = ("", True) if one_column else _dialect(path, text)
    delimiter = delimiter or "\x1f"
    _check_size(path, cells=text.count(delimiter) + max(map(text.count, "\r\n")))
    csv.field_size_limit(documents.MAX_BYTES)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield number, row
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Check its quotes.") from None


def _dialect(path: Path, text: str) -> tuple[str, bool]:
    """Returns the delimiter, and whether quotes enclose cells, which in a TSV they may not."""
    first_quote = text.find('"')
    later = max(text.rfind("\n", 0, max(first_quote, 0)), _SAMPLE)
    sample = text[:_SAMPLE] + text[later : later + _SAMPLE] * (first_quote >= 0)
    # Without its words, as CleverCSV may take the ' or ? of prose for a quote or an escape.
    outline = re.sub(f'[^{_DELIMITERS}"\r\n]+', "a", sample)
    dialect = clevercsv.Detector().detect(outline or "a", delimiters=_DELIMITERS)
    if dialect is None:
        raise InputError(
            f"{path}: more than one of , ; | and tab could be its delimiter. Put its texts in "
            "double quotes, or save it as .xlsx."
        )
    encloses = bool(dialect.quotechar) and not _QUOTATION.search(text)
    return dialect.delimiter or "", dialect.delimiter != "\t" or encloses


def _json_rows(path: Path) -> _RawRows:
    """Yields objects that follow each other by their lines, and those of a list from 0."""
    objects = list(_json_values(path))
    if len(objects) == 1 and isinstance(objects[0][1], list):
        objects = list(enumerate(objects[0][1]))
    for number, row in objects:
        if not isinstance(row, dict) or (row and all(_cell(v) == NESTED for v in row.values())):
            raise InputError(
                f"{path}, row {number}: expected one JSON object for each row, as pandas writes "
                "with orient='records'."
            )
    names = list(dict.fromkeys(name for _, row in objects for name in row))
    _check_size(path, cells=len(names) * len(objects))
    yield -1, names
    for number, row in objects:
        yield number, [row.get(name) for name in names]


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    text = re.sub(r"\r\n?", "\n", _table_text(path))
    decoder = json.JSONDecoder()
    visible = re.compile(r"\S")
    _check_size(path, cells=text.count(",") + text.count("\n"))
    line, start, end = 1, 0, 0
    while found := visible.search(text, end):
        lines = text.count("\n", start, found.start())
        if end and not lines:
            raise InputError(f"{path}, row {line}: expected one JSON object on each line.")
        line += lines
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise InputError(f"{path}, row {line}: cannot be read as JSON: {cause}.") from None
        yield line, value


@contextlib.contextmanager
def _read_as(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged file may make these libraries raise nearly anything.
        raise InputError(f"{path}: cannot be read as {kind}: {error!s:.300}") from None


def _workbook_rows(path: Path, is_header: _RowTest) -> _RawRows:
    """Yields the rows of the first visible sheet with a header. A formula gives its result."""
    openpyxl = extras.require("openpyxl", "tables")
    file = io.BytesIO(documents.read_bytes(path))
    with _read_as(path, "an Excel workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles that it cannot keep.
        _check_size(path, size=sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        fitting = (each for each in sheets[:_MOST_SHEETS] if _has_header(path, each, is_header))
        chosen = next(fitting, sheets[0])
        if others := [repr(sheet.title) for sheet in sheets if sheet is not chosen]:
            _log.warning(
                "%s: reading the sheet %r, and not %s.", path, chosen.title, listed(others)
            )
        for number, values in enumerate(chosen.values, start=1):
            yield number, _unescaped(values, openpyxl.utils.escape.unescape)


def _has_header(path: Path, sheet: Any, is_header: _RowTest) -> bool:
    top = enumerate(itertools.islice(sheet.values, MOST_TITLE_ROWS))
    return any(map(is_header, _tidied(path, top).values()))


def _unescaped(values: Iterable[Any], unescape: Any) -> list[Any]:
    """Undoes Excel's escapes, such as `_x000D_` for a carriage return."""
    return [unescape(value) if isinstance(value, str) else value for value in values]


def _parquet_rows(path: Path) -> _RawRows:
    """Yields the rows, numbered from 0. Columns of lists, objects or bytes are not unpacked."""
    arrow = extras.require("pyarrow", "tables")
    parquet = extras.require("pyarrow.parquet", "tables")
    data = documents.read_bytes(path)
    with _read_as(path, "Parquet"):
        file = parquet.ParquetFile(arrow.BufferReader(data))
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        sizes = [group.total_byte_size for group in groups]
        names = file.schema_arrow.names
        _check_size(path, sum(sizes), file.metadata.num_rows * len(names))
        flat = [
            field.name
            for field in file.schema_arrow
            if not (arrow.types.is_nested(field.type) or arrow.types.is_binary(field.type))
        ]
        yield -1, names
        # One row may be as large as its whole group, if the others repeat it.
        batch_size = min(4096, documents.MAX_BYTES // max([1, *sizes]))
        batches = file.iter_batches(batch_size, columns=flat, use_threads=False)
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            yield number, [row.get(name, NESTED) for name in names]
