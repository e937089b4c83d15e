import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import datasets
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data import text_files
from tfagents_lab.data.texts import Texts
from tfagents_lab.errors import InputError

WANTED = [('Say "hi", café', "a"), ("two", "1")]


def read(path, text="", label=""):
    found = text_files.read(path, {"text": text, "label": label})
    return [(record.content, record.label) for record in found]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'text,label\n"Say ""hi"", café",a\ntwo,1\n'),
        ("EXCEL.CSV", '\ufeffID;Text; Label ;;\r\n1;"Say ""hi"", café";a ;;\r\n;;;;\r\n2;two;1;;'),
        ("hint.csv", 'sep=;\ncategory;sentence\ra;Say "hi", café\r1;two\r'),
        ("tabs.tsv", 'text\tlabel\nSay "hi", café\ta\n\ntwo\t1\n'),
        (
            "lines.jsonl",
            '{"text": "Say \\"hi\\", café", "label": "a"}\r\n\n{"label": 1.0, "text": "two"}',
        ),
    ],
)
def test_files_as_people_save_them_read_alike(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read(tmp_path / name) == WANTED


@given(
    st.lists(
        st.text(st.characters(codec="utf-8"), min_size=1).map(str.strip).filter(bool), min_size=1
    )
)
def test_any_text_survives_csv_and_json_lines(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("texts")
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *((text, "x") for text in texts)])
    lines = (json.dumps({"text": text, "label": "x"}, ensure_ascii=False) for text in texts)
    (folder / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert read(folder / "a.csv") == read(folder / "a.jsonl") == [(text, "x") for text in texts]


def test_columns_are_numbered_where_there_is_no_header(tmp_path):
    (tmp_path / "raw.tsv").write_text('a\t"open quote\nb\tshut\n')
    assert read(tmp_path / "raw.tsv", text="2", label="1") == [('"open quote', "a"), ("shut", "b")]
    with pytest.raises(InputError, match="--text_column=1"):
        read(tmp_path / "raw.tsv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'text,label\n"one\ntwo",a\nthree,\n', "row 3: the label is missing"),
        ("a.csv", b"text,label\none, two,a\n", "row 2: has 3 cells"),
        ("a.csv", b'text,label\none,a\n"two,b\nthree,c\n', "row 3: .* quotes"),
        ("a.csv", "text,label\ncafé,a".encode("cp1252"), "line 2: is not UTF-8"),
        ("a.csv", b"text,label\n", "holds no texts"),
        ("a.csv", b"text,label,label\na,b,c\n", "two columns"),
        ("a.jsonl", b'{"text": "a", "label": [1, 2]}', "row 1: expected one label"),
        ("a.jsonl", b'{"text": "a", "label": 1}\n' + b"[" * 10**5, "row 2: expected one JSON"),
    ],
    ids=range(8),
)
def test_a_bad_row_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_test_label_that_training_lacks_is_named(tmp_path):
    datasets.sentences(tmp_path / "train.csv")
    (tmp_path / "test.tsv").write_text("text\tlabel\nfig\tfruit\nfig\tFruit\n")
    with pytest.raises(InputError, match=r"test\.tsv, row 3: the label 'Fruit' is out of range"):
        Texts(TextSettings(data=tmp_path), {})


def test_tokens_ignore_case_and_accents_and_are_cut_to_length(tmp_path):
    tokenizer = Texts(TextSettings(data=datasets.sentences(tmp_path / "a.csv")), {}).tokenizer
    assert tokenizer.encode("MY  Péar", 9).tolist() == tokenizer.encode("my pear", 9).tolist()
    assert tokenizer.encode("fig " * 10**5, 5)[[0, 4]].tolist() == [2, 3]


def test_banking77_opens(public_data):
    texts = Texts(TextSettings(data=public_data / "text"), {})
    assert (len(texts.classes.names), len(texts.splits.test)) == (77, 3080)
    assert len({record.label for record in texts.splits.validation}) == 77


def test_stray_quotes_do_not_join_the_rows_of_a_tsv(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tlabel\n"one\ta\ntwo\tb\n3"\tc\n')
    assert read(tmp_path / "a.tsv") == [('"one', "a"), ("two", "b"), ('3"', "c")]


def test_a_file_cannot_be_in_two_parts(tmp_path):
    path = datasets.sentences(tmp_path / "a.csv")
    with pytest.raises(InputError, match="is in both"):
        Texts(TextSettings(data=path, validation_data=path), {})


def test_other_texts_in_the_same_rows_are_not_those_held_out(tmp_path):
    settings = TextSettings(data=datasets.sentences(tmp_path / "a.csv"))
    assets = Texts(settings, {}).assets
    settings.data.write_text(settings.data.read_text().replace("the", "thy"))
    with pytest.raises(InputError, match="not those that this run held out"):
        Texts(settings, assets).check_if_changed()
