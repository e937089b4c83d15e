import io
import json

import pytest
import sentencepiece

from tests.support import datasets
from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data.text import tokenizer
from tfagents_lab.data.text.texts import Texts
from tfagents_lab.errors import InputError


def texts(data, assets=None, source_assets=None, **flags):
    return Texts(TextSettings(data=data, **flags), assets or {}, source_assets)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def contents(records):
    return {record.content.lower() for record in records}


def as_first_release(assets):
    schema = json.loads(assets["schema.json"])
    kept = {key: schema[key] for key in ("classes", "held_out", "checked")}
    return assets | {"schema.json": json.dumps(kept).encode()}


def test_a_test_label_that_training_lacks_is_named(tmp_path):
    datasets.sentences(tmp_path / "train.csv")
    (tmp_path / "test.tsv").write_text("text\tlabel\nfig\tFruit\nfig\tfriut\n")
    with pytest.raises(InputError, match=r"test\.tsv, row 3: the label 'friut' is out of range"):
        texts(tmp_path)


def test_test_data_given_apart_may_spell_a_label_otherwise(tmp_path):
    (tmp_path / "b.csv").write_text("text,label\nfig,FRUIT\n")
    found = texts(datasets.sentences(tmp_path / "a.csv"), test_data=tmp_path / "b.csv")
    assert found.classes.names[found.classes.number(found.splits.test[0])] == "fruit"


@pytest.mark.parametrize("test", ["id,text\n1,fig\n", "text,label\nfig,\n", "text,label\nfig,-1\n"])
def test_a_run_says_what_it_read_and_what_it_left(test, tmp_path, caplog):
    datasets.sentences(tmp_path / "train.csv")
    write(tmp_path, {"test.csv": test, "eval.csv": "text,label\nfig,fruit\n", "info.json": "{}"})
    found = texts(tmp_path)
    found.announce()
    assert contents(found.splits.validation) == {"fig"} and len(found.splits.test) == 15
    assert "test.csv: has no labels, so it is left for `predict`" in caplog.text
    assert "not used: info.json." in caplog.text
    assert "train.csv, with 'text' as the text, 'label' as the label" in caplog.text
    assert "fruit (5" in caplog.text


def test_the_shards_of_a_part_are_joined(tmp_path):
    for shard in range(2):
        datasets.sentences(tmp_path / f"train-0000{shard}-of-00002.csv", count=30)
    assert len(texts(tmp_path).splits.labelled) == 60


def test_each_file_in_a_class_folder_is_one_text(tmp_path, caplog):
    folders = ["train/pos", "train/neg", "train/unsup", "test/pos", "test/neg"]
    files = {f"{name}/{n}.txt": f"{name}\nfilm {n}\n" for name in folders for n in range(5)}
    found = texts(write(tmp_path, files | {"train/urls.txt": "x"}))
    assert found.classes.names == ["neg", "pos"] and len(found.splits.labelled) == 20
    assert found.splits.test[0].content == "test/neg\nfilm 0"
    assert "not used: train/unsup/, train/urls.txt." in caplog.text
    assert len(found.records_to_predict([tmp_path / "train" / "unsup"])) == 5
    with pytest.raises(InputError, match="--group_column does not apply"):
        texts(tmp_path, group_column="author")


def test_a_run_on_a_table_predicts_each_line_of_a_txt_file(tmp_path):
    found = texts(datasets.sentences(tmp_path / "a.csv"))
    write(tmp_path, {"lines.txt": "a, b\r\n\r\nc", "table.txt": "id\ttext\n1\ta, b\n2\tc\n"})
    for name in ("lines.txt", "table.txt"):
        assert [each.content for each in found.records_to_predict([tmp_path / name])] == [
            "a, b",
            "c",
        ]


@pytest.mark.parametrize("flags", [{}, {"group_column": "who"}])
def test_copies_of_a_text_are_never_both_trained_on_and_held_out(flags, tmp_path):
    rows = [f"{word} {n},{n % 2},{word}{n // 4}" for word in ("Fig", "fig") for n in range(80)]
    write(tmp_path, {"a.csv": "\n".join(["text,label,who", *rows])})
    parts = texts(tmp_path / "a.csv", **flags).splits
    assert parts.validation and parts.test and len(parts.train) >= 96
    assert not contents(parts.train) & contents([*parts.validation, *parts.test])


def test_copies_of_given_test_texts_leave_the_training_data_but_in_a_stored_run(tmp_path, caplog):
    rows = "text,label\n" + "".join(f"fig {n},{n % 2}\n" for n in range(20))
    write(tmp_path, {"train.csv": rows, "test.csv": "text,label\nFIG  3,1\n"})
    found = texts(tmp_path, validation_share=0)
    found.announce()
    assert contents(found.splits.train) == {f"fig {n}" for n in range(20) if n != 3}
    assert "1 training example(s) are left out" in caplog.text
    assert (
        len(texts(tmp_path, as_first_release(found.assets), validation_share=0).splits.train) == 20
    )


def test_a_file_cannot_be_in_two_parts(tmp_path):
    path = datasets.sentences(tmp_path / "a.csv")
    with pytest.raises(InputError, match="is in both"):
        texts(path, validation_data=path)


def test_other_texts_in_the_same_rows_are_not_those_held_out(tmp_path):
    path = datasets.sentences(tmp_path / "a.csv")
    assets = texts(path).assets
    path.write_text(path.read_text().replace("the", "thy"))
    with pytest.raises(InputError, match="not those that this run held out"):
        texts(path, assets).check_if_changed()


def test_tokens_ignore_case_and_accents_and_are_cut_to_length(tmp_path):
    encode = texts(datasets.sentences(tmp_path / "a.csv")).tokenizer.encode
    assert encode("MY  Péar", 9).tolist() == encode("my pear", 9).tolist()
    assert encode("fig " * 10**5, 5)[[0, 4]].tolist() == [2, 3]


def test_a_comma_is_split_from_a_digit_unless_the_weights_learnt_otherwise(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a 9 , b9"]),
        model_writer=(model := io.BytesIO()),
        model_type="char",
        user_defined_symbols=["9,"],
        **{"pad_id": 0, "unk_id": 1, "bos_id": 2, "eos_id": 3, "minloglevel": 2},
        **{"bos_piece": "[CLS]", "eos_piece": "[SEP]"},
    )
    (given := tmp_path / "given.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    def tokens(found):
        return pieces.id_to_piece(found.tokenizer.encode("b9,", 9)[2:-1].tolist())

    data = datasets.sentences(tmp_path / "a.csv")
    new = texts(data, tokenizer=given)
    assert tokens(new) == tokens(texts(data, source_assets=new.assets)) == ["b", "9", ","]
    old = as_first_release(new.assets)
    assert tokens(texts(data, old)) == tokens(texts(data, source_assets=old)) == ["b", "9,"]


def test_a_run_that_starts_from_another_takes_no_other_tokenizer(tmp_path):
    data = datasets.sentences(tmp_path / "a.csv")
    source = {"tokenizer.model": tokenizer.learn(["other words entirely"], 50)}
    assert texts(data, source_assets=source).tokenizer.model == source["tokenizer.model"]
    (tmp_path / "own.model").write_bytes(texts(data).tokenizer.model)
    with pytest.raises(InputError, match="--tokenizer brings another"):
        texts(data, source_assets=source, tokenizer=tmp_path / "own.model").announce()
    with pytest.raises(InputError, match="Name that file with --tokenizer"):
        texts(data, source_assets={}).announce()


@pytest.mark.parametrize(
    ("flags", "rate"),
    [
        ({}, 6e-5),
        ({"train_only": "network/backbone/query"}, 6e-5),
        ({"train_only": "network/head"}, None),
        ({"learning_rate": 2e-5}, None),
    ],
)
def test_pretrained_weights_get_a_low_rate_unless_one_is_given(flags, rate):
    assert TextSettings(data="a", pretrained="b", **flags).pretrained_learning_rate == rate


def test_a_vocabulary_size_does_nothing_beside_a_tokenizer():
    with pytest.raises(InputError, match="--vocabulary_size does not apply"):
        TextSettings(data="a", tokenizer="b", vocabulary_size=99)


def test_banking77_opens(public_data):
    found = texts(public_data / "text")
    assert (len(found.classes.names), len(found.splits.test)) == (77, 3080)
    assert len({record.label for record in found.splits.validation}) == 77
