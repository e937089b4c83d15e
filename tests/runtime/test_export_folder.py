"""What one export does to the others in its folder, and to the user's files there."""

import json
import shutil
import tempfile
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import pytest

from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime.storage import export_folder

MAIN_FILE = {
    "keras": "model.keras",
    "saved_model": "saved_model/saved_model.pb",
    "litert": "model.tflite",
}


def export(out, formats, step, run="a", tokenizer="small"):
    """Each model file says what it is."""
    with tempfile.TemporaryDirectory() as scratch:
        contents = {MAIN_FILE[name]: f"{name} {run}{step} {tokenizer}" for name in formats}
        for name, text in (contents | {"assets/tokenizer": tokenizer}).items():
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).write_text(text)
        checkpoint = {"step": step, "weights": f"{run}{step}"}
        export_folder.install(Path(scratch), out, {"trainer": "text"}, checkpoint)


def described(folder):
    return json.loads((folder / "export.json").read_text())


def everything(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


EXPORTS = st.tuples(
    st.sets(st.sampled_from(sorted(MAIN_FILE)), min_size=1),
    st.sampled_from([10, 20]),
    st.sampled_from([("a", "small"), ("b", "small"), ("c", "large")]),
)


@hypothesis.settings(max_examples=25)
@hypothesis.given(st.lists(EXPORTS, min_size=2, max_size=4))
def test_no_model_is_ever_lost_and_each_description_is_true(tmp_path_factory, exports):
    out, made = tmp_path_factory.mktemp("out"), set()
    for formats, step, (run, tokenizer) in exports:
        export(out, formats, step, run, tokenizer)
        made |= {f"{name} {run}{step} {tokenizer}" for name in formats}
        assert described(out)["step"] == step and formats <= described(out)["formats"].keys()
    found = set()
    for folder in (out, *out.glob("earlier/*")):
        formats, tokenizer = described(folder)["formats"], (folder / "assets/tokenizer").read_text()
        assert formats.keys() == {name for name in MAIN_FILE if (folder / MAIN_FILE[name]).exists()}
        for name, checkpoint in formats.items():
            found.add(text := (folder / MAIN_FILE[name]).read_text())
            assert text == f"{name} {checkpoint['weights']} {tokenizer}"
            assert checkpoint["weights"][1:] == str(checkpoint["step"])
    assert found == made


def test_other_formats_stay_in_place_and_a_repeat_keeps_no_copy(tmp_path, caplog):
    export(tmp_path, ["keras", "saved_model"], 10)
    for _ in range(2):
        export(tmp_path, ["litert"], 20)
    steps = {name: each["step"] for name, each in described(tmp_path)["formats"].items()}
    assert steps == {"keras": 10, "saved_model": 10, "litert": 20}
    assert not (tmp_path / "earlier").exists()
    assert "model.keras stays as it was exported from step 10" in caplog.text


@pytest.mark.parametrize(
    ("name", "after_an_export"),
    [
        ("model.tflite", False),
        ("saved_model", False),
        ("export.json", False),
        ("model.tflite", True),
        ("assets/tokenizer", True),
    ],
)
def test_a_file_that_the_user_wrote_or_changed_is_refused(name, after_an_export, tmp_path):
    if after_an_export:
        export(tmp_path, MAIN_FILE, 10)
    (tmp_path / name).write_text('{"mine": 1}')
    before = everything(tmp_path)
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        export(tmp_path, MAIN_FILE, 20)
    assert everything(tmp_path) == before


def test_a_format_that_the_user_changed_or_deleted_is_no_longer_described(tmp_path):
    export(tmp_path, MAIN_FILE, 10)
    (tmp_path / "model.tflite").write_text("quantised")
    shutil.rmtree(tmp_path / "saved_model")
    export(tmp_path, ["keras"], 10)
    assert list(described(tmp_path)["formats"]) == ["keras"]
    assert (tmp_path / "model.tflite").read_text() == "quantised"


def test_a_first_releases_export_is_added_to_and_its_list_reaches_nothing_else(tmp_path):
    out, listed = tmp_path / "out", ["model.keras", "assets/tokenizer", "assets/../../notes"]
    export(out, ["keras"], 10)
    (tmp_path / "notes").write_text("mine")
    first = {"format_version": 1, "trainer": "text", "step": 10, "files": listed}
    (out / "export.json").write_text(json.dumps(first))
    export(out, ["litert"], 20)
    assert described(out)["formats"]["keras"] == {"step": 10}
    assert (tmp_path / "notes").read_text() == "mine"


def test_an_export_that_is_cut_off_claims_nothing_and_the_next_one_goes_through(
    tmp_path, monkeypatch
):
    export(tmp_path, MAIN_FILE, 10)
    copy = shutil.copyfile

    def until_the_disk_is_full(source, target):
        if Path(source).read_text().startswith("saved_model a20"):
            raise OSError(28, "No space left on device")
        copy(source, target)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space"):
        patch.setattr(shutil, "copyfile", until_the_disk_is_full)
        export(tmp_path, ["keras", "saved_model"], 20)
    assert list(described(tmp_path)["formats"]) == ["litert"]
    export(tmp_path, ["keras", "saved_model"], 20)
    assert (tmp_path / "model.keras").read_text() == "keras a20 small"
    assert (tmp_path / "earlier/1/model.keras").read_text() == "keras a10 small"
