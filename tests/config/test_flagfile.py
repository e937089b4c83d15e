"""Flag files as people type them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.config import commands, flagfile
from tfagents_lab.errors import InputError


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, before=(), after=()):
        Path("mine.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
        return commands.for_train(["--trainer=dagger", *before, "--flagfile=mine.cfg", *after])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "--learning_rate=0.1  # fast\n--optimizer=sgd  # easy",
        "# one\n  # two\n// three\n\n--learning_rate=0.1\n--optimizer=sgd\n",
        "--learning_rate=\"0.1\"\n--optimizer='sgd'",
        "\ufeff--learning_rate=0.1\n--optimizer=sgd",
        "--learning_rate=0.1\r\n--optimizer=sgd\r\n",
        " \t--learning_rate=0.1 \t\n\t--optimizer=sgd  ",
        "--learning_rate 0.1\n--optimizer\tsgd",
        "--learning_rate = 0.1\n--optimizer= sgd",
        "--learning_rate=0.1 \\\n--optimizer=sgd \\\n",
    ],
)
def test_untidy_files_read_like_a_clean_one(read, text):
    assert read(text) == read("--learning_rate=0.1\n--optimizer=sgd\n")
    assert (read(text).learning_rate, read(text).optimizer) == (0.1, "sgd")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("learning_rate=0.1", "Write --learning_rate=0.1"),
        ("\u2013learning_rate=0.1", "Write --learning_rate=0.1"),
        ("--optimizer=sgd --steps=3", "one flag per line"),
        ("--optimizer\n--steps=3", "value of --optimizer is missing"),
        ("--steps=1.5", "whole number"),
        ("--steps=0", "at least 1"),
        ("--learning_rate=nan", "finite"),
        ("--learning_rate=inf", "finite"),
        ("--stpes=3", "Did you mean --steps"),
        ("--deterministic false", "--deterministic=false.*--nodeterministic"),
        ("--optimizer='sgd", "never closed"),
        ("--optimizer=\u201csgd\u201d", "curly quotes"),
        ("--optimizer=adamw", "one of rmsprop, adam"),
        ("--flagfile=absent.cfg", "absent.cfg was not found"),
    ],
)
def test_refusals_give_file_line_and_remedy(read, line, remedy):
    with pytest.raises(InputError, match=rf"mine.cfg, line 2: .*{remedy}"):
        read(f"--seed=1\n{line}\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_refused(read, encoding):
    with pytest.raises(InputError, match=r"mine.cfg, line 1: .*UTF-8"):
        read("--run_dir=café\n".encode(encoding))


def test_a_hash_is_kept_inside_quotes_and_words(read):
    assert read('--run_dir="a # b"  # c').run_dir == Path("a # b")
    assert read("--run_dir=take#2").run_dir == Path("take#2")


@pytest.mark.parametrize("text", ["1e6", "1_000_000", "1000000.0"])
def test_whole_numbers_in_any_notation(read, text):
    assert read(f"--steps={text}").steps == 1_000_000


def test_nested_files_are_sought_beside_their_parent_first(read, caplog):
    Path("sub").mkdir()
    Path("sub/child.cfg").write_text("--flagfile=base.cfg\n--flagfile=only_here.cfg")
    Path("sub/base.cfg").write_text("--seed=1")
    Path("base.cfg").write_text("--seed=2")
    Path("only_here.cfg").write_text("--steps=7")
    settings = read("--flagfile=sub/child.cfg")
    assert (settings.seed, settings.steps) == (1, 7)
    assert "reading sub/base.cfg" in caplog.text


def test_a_loop_of_files_is_refused_with_its_chain(read):
    Path("other.cfg").write_text("--flagfile=mine.cfg")
    with pytest.raises(InputError, match=r"mine.cfg -> other.cfg -> mine.cfg"):
        read("--flagfile=other.cfg")


def test_the_last_value_wins_with_a_warning_if_one_file_disagrees_with_itself(read, caplog):
    assert read("--steps=3\n--steps=3e0").steps == 3
    assert not caplog.text
    assert read("--steps=3\n--steps=4").steps == 4
    assert "line 2 overrides the --steps of line 1" in caplog.text


def test_a_file_that_overrides_a_typed_flag_is_warned_of(read, caplog):
    assert read("--steps=3", after=["--steps=9"]).steps == 9
    assert not caplog.text
    assert read("--steps=3", before=["--steps=9"]).steps == 3
    assert "overrides the --steps that you typed" in caplog.text


@pytest.mark.parametrize(
    "arguments", [["--deterministic", "false"], ["steps=3"], ["--steps=3", "left-over"]]
)
def test_no_argument_is_left_over(read, arguments):
    with pytest.raises(InputError, match="Write --"):
        read("", after=arguments)


def test_limits_of_size_and_nesting(read):
    with pytest.raises(InputError, match="bytes in all"):
        read("#" * (flagfile.MAX_BYTES + 1))
    for depth in range(20):
        Path(f"{depth}.cfg").write_text(f"--flagfile={depth + 1}.cfg")
    with pytest.raises(InputError, match="may nest 16 deep"):
        read("--flagfile=0.cfg")


@given(st.text(" \t#\"'\\=-,aé/", max_size=12))
def test_a_saved_value_reads_back_exactly_or_is_refused(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "saved.cfg"
    try:
        path.write_text(flagfile.to_text({"name": value}), encoding="utf-8")
    except InputError:
        assert '"' in value and "'" in value
    else:
        assert [(each.name, each.value) for each in flagfile.read(path)] == [("name", value)]
