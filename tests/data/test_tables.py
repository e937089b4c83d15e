import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.data.reading import Reading
from tfagents_lab.data.tabular import labelled_tables, tables
from tfagents_lab.data.tabular.columns import Column
from tfagents_lab.data.tabular.labelled_tables import Layout
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

WANTED = [('Say "hi", café', "a"), ("two", "1")]
CLEAN = 'text,label\n"Say ""hi"", café",a\ntwo,1\n'


def parts(path, text="", stored=False, **flags):
    reading = Reading(stored)
    layout = Layout(Column("text", text, ("text", "sentence")), **flags)
    found = labelled_tables.read([("train", path)], layout, reading)
    reading.settle(skip_bad=False)
    return found


def read(path, **flags):
    return [(record.content, record.label) for record in parts(path, **flags)["train"]]


def saved(folder, content, name="a.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def workbook(*rows, notes=False):
    book = openpyxl.Workbook()
    book.active.append(["A sheet of notes"] * notes)
    sheet = book.create_sheet() if notes else book.active
    for row in rows:
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "plain.csv": CLEAN,
    "EXCEL.CSV": '\ufeffID;Text; Label ;;\r\n1;"Say ""hi"", café";a ;;\r\n;;;;\r\n2;two;1;;',
    "hint.csv": 'sep=;\ncategory;sentence\ra;Say "hi", café\r1;two\r',
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.txt": 'text\tlabel\r\n"Say ""hi"", café"\ta\r\ntwo\t1\r\n'.encode("utf-16"),
    "title.csv": "Text\nExported 1 May, 2020; by me\n\n" + CLEAN,
    "joined.csv": CLEAN.replace("two", "text,label\ntwo"),
    "tabs.tsv": 'text\tlabel\nSay "hi", café\ta\n\ntwo\t1\n',
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": '{"text": "Say \\"hi\\", café", "label": "a"}\r\n\n{"label":1.0,"text":"two"}',
    "list.json": json.dumps([{"text": t, "label": y, "tags": []} for t, y in WANTED], indent=2),
    "book.xlsx": workbook([None, "Title"], [], ["text", "label"], WANTED[0], ["two", 1.0]),
    "later.xlsx": workbook(["text", "label"], *WANTED, notes=True),
    "table.parquet": parquet(text=[WANTED[0][0], "two"], label=["a", "1"], tags=[[1], [2]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_files_as_people_save_them_read_alike(name, tmp_path):
    assert read(saved(tmp_path, FORMS[name], name)) == WANTED


PROSE = st.text(st.sampled_from("ab é€я字,;|\t\n\"'~`?!\\"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(PROSE, min_size=1), st.sampled_from(",;"))
def test_any_text_survives_csv_and_json_lines(tmp_path_factory, texts, delimiter):
    folder = tmp_path_factory.mktemp("texts")
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("text", "label"), *((text, "x") for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    lines = (json.dumps({"text": text, "label": "x"}, ensure_ascii=False) for text in texts)
    (folder / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert read(folder / "a.csv") == read(folder / "a.jsonl") == [(text, "x") for text in texts]


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('"one\ta\ntwo\tb\n3"\tc\n', ['"one', "two", '3"']),
        ('"Hi" he said\ta\nb\tc\n', ['"Hi" he said', "b"]),
        ("x\ta\n" * 40_000 + '"two\n""lines"""\tb\n', ['two\n"lines"']),
    ],
    ids=["stray", "leading", "late"],
)
def test_a_tsv_may_or_may_not_quote_its_cells(rows, texts, tmp_path):
    found = read(saved(tmp_path, "text\tlabel\n" + rows, "a.tsv"))
    assert [text for text, _ in found[-len(texts) :]] == texts


def test_a_code_page_is_named_and_colour_codes_are_text(tmp_path, caplog):
    path = saved(tmp_path, "text,label\nThe café was \x1b[32mopen\x1b[0m,a\n".encode("cp1252"))
    assert read(path) == [("The café was \x1b[32mopen\x1b[0m", "a")]
    assert "is read as Windows-1252" in caplog.text


def test_a_single_column_has_no_delimiter(tmp_path):
    path = saved(tmp_path, 'text\na; b\n"c, d"\ne, f\n')
    found = labelled_tables.read_unlabelled(path, Column("text", "text"), Reading())
    assert [record.content for record in found] == ["a; b", "c, d", "e, f"]


def test_columns_are_numbered_where_there_is_no_header(tmp_path):
    path = saved(tmp_path, 'a\t"open quote\nb\tshut\n', "raw.tsv")
    assert read(path, text="2", label_column="1") == [('"open quote', "a"), ("shut", "b")]
    with pytest.raises(InputError, match="--text_column=1"):
        read(path)
    assert read(saved(tmp_path, CLEAN), text="1", label_column="2") == WANTED


def test_two_label_columns_are_ambiguous(tmp_path):
    path = saved(tmp_path, "text,sentiment,category\na,good,toys\n")
    with pytest.raises(InputError, match=r"'category' or 'sentiment'.*--label_column"):
        read(path)
    assert read(path, label_column="Sentiment") == [("a", "good")]
    assert read(path, stored=True) == [("a", "toys")]


@pytest.mark.parametrize(
    ("written", "flags", "labels"),
    [
        ("Cat cat cat 1.0 1.0 1 1.5 01", {}, "cat cat cat 1 1 1 1.5 01"),
        ("1.000e+01 10 1e1", {}, "10 10 1e1"),
        ("cat NA None n/a #REF!", {}, "cat None"),
        ("eu NA na", {"classes": ["EU", "NA"]}, "EU NA NA"),
        ("a A", {"classes": ["a", "A"]}, "a A"),
        ("Cat cat NA 1.0", {"stored": True}, "Cat cat NA 1.0"),
    ],
)
def test_spellings_of_a_label_are_one_class(written, flags, labels, tmp_path):
    path = saved(tmp_path, "text,label\n" + "".join(f"x,{each}\n" for each in written.split()))
    assert [label for _, label in read(path, **flags)] == labels.split()


def test_rows_without_a_label_are_counted_aloud(tmp_path, caplog):
    assert read(saved(tmp_path, 'text,label\n"o\nne",a\ntwo,\nthree,NA\n')) == [("o\nne", "a")]
    assert "leaving out 2 row(s) whose label is empty or NA: 3, 4." in caplog.text


def test_split_and_group_columns_are_obeyed(tmp_path):
    path = saved(tmp_path, "text,label,Split,who\na,x,TRAIN,1\nb,x,dev,2.0\nc,x,test,\n")
    found = parts(path, group_column="who")
    assert {part: (row.content, row.group) for part, (row,) in found.items()} == {
        "train": ("a", "1"),
        "validation": ("b", "2"),
        "test": ("c", None),
    }
    assert len(read(path, stored=True)) == 3
    with pytest.raises(InputError, match="has no patient column"):
        parts(path, group_column="patient")


BAD = {
    "cells.csv": ("text,label\na, b,x\nc,y\nd, e,x\n", r"(?s)--skip_bad.*row 2: has 3.*row 4: has"),
    "quote.csv": ('text,label\none,a\n"two,b\nthree,c\n', "row 3: .* quotes"),
    "header.csv": ("text,label\n", "holds no texts"),
    "twice.csv": ("text,label,label\na,b,c\n", "two columns"),
    "split.csv": ("text,label,split\na,b,train\nc,d,tset\n", "row 3: its split is 'tset'"),
    "nested.jsonl": ('{"text": "a", "label": [1, 2]}', "row 1: expected one label"),
    "columns.json": ('{"text": {"0": "a"}, "label": {"0": 1}}', "orient='records'"),
    "deep.jsonl": ('{"text": "a", "label": 1}\n' + "[" * 10**5, "row 2: .* too deeply"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a file of text"),
    "cut.csv.gz": (FORMS["packed.csv.gz"][:-9], "gzip"),
    "cut.xlsx": (FORMS["book.xlsx"][:-99], "Excel workbook"),
    "cut.parquet": (FORMS["table.parquet"][:-9], "Parquet"),
    "old.xls": ("", "Save it as .xlsx"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_table_is_refused_for_its_cause(name, tmp_path):
    content, message = BAD[name]
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content, name))


def padded_workbook():
    file = io.BytesIO(FORMS["book.xlsx"])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 10**6)
    return file.getvalue()


PACKED = {
    "bytes.csv.gz": lambda: gzip.compress(b"a" * 10**6),
    "bytes.xlsx": padded_workbook,
    "bytes.parquet": lambda: parquet(text=["a" * 1000] * 900),
    "cells.csv.gz": lambda: gzip.compress(b"a," * 5000),
    "cells.xlsx": lambda: workbook({"XFD": "far"}),
    "cells.parquet": lambda: parquet(text=[None] * 5000),
    "cells.json": lambda: json.dumps([{str(key): 0} for key in range(100)]),
}


@pytest.mark.parametrize("name", PACKED)
def test_limits_hold_for_what_a_small_file_unpacks_to(name, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10**5)
    monkeypatch.setattr(tables, "MAX_CELLS", 2000)
    path = saved(tmp_path, PACKED[name](), name)
    assert path.stat().st_size < 10**4
    with pytest.raises(InputError, match=f"the limit of [0-9,]+ {name[:5]}"):
        tables.read_rows(path)


def test_a_tsv_may_have_texts_that_begin_with_a_quotation(tmp_path):
    rows = [["text", "label"], ['"Great" film', "good"], ['"Best ever"', "good"], ["dull", "bad"]]
    (path := tmp_path / "data.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    assert list(tables.read_rows(path).values()) == rows
