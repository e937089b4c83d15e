import os
import random
import shutil
import time

import pytest
import tensorflow as tf
from hypothesis import given, strategies
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from tfagents_lab.errors import InputError
from tfagents_lab.runtime.logs import events, rollback

HEADER = b"step,seconds,task,name,value\n"


def rows(steps, name="x"):
    return b"".join(b"%d,1.0,global,%s,2\n" % (step, name.encode()) for step in steps)


def logged_steps(folder):
    found = (e for path in folder.iterdir() for e in LegacyEventFileLoader(str(path)).Load())
    return [event.step for event in found if event.HasField("summary")]


@given(
    steps=strategies.lists(strategies.integers(1, 300), min_size=1, max_size=20).map(sorted),
    saved=strategies.integers(0, 310),
    torn=strategies.integers(0, 30),
    zeros=strategies.integers(0, 40),
)
def test_exactly_the_events_up_to_the_save_are_kept(tmp_path_factory, steps, saved, torn, zeros):
    folder = tmp_path_factory.mktemp("events")
    writer = events.EventWriter(folder, 1)
    for step in steps:
        if step % 3:
            writer.scalars(step, {"x": 0.0})
        else:  # Bytes that look like a record's length.
            writer.image(step, "image", b"\1\0\0\0\0\0\0\0" * step, 1, 1)
    writer.scalars(400, {"x": 0.0})
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[: -torn or None] + bytes(zeros * (torn == 0)))
    rollback.cut_events(folder, saved)
    assert logged_steps(folder) == [step for step in steps if step <= saved]


@given(
    steps=strategies.lists(strategies.integers(1, 300)).map(sorted),
    saved=strategies.integers(0, 310),
    torn=strategies.integers(0, 20),
)
def test_exactly_the_rows_up_to_the_save_are_kept(tmp_path_factory, steps, saved, torn):
    path = tmp_path_factory.mktemp("table") / "metrics.csv"
    path.write_bytes(HEADER + rows(steps) + rows([400])[:torn])
    rollback.cut_table(path, saved)
    assert path.read_bytes() == HEADER + rows(step for step in steps if step <= saved)


@pytest.mark.parametrize("windows", [False, True])
def test_a_table_that_a_spreadsheet_sorted_loses_only_the_dead_rows(tmp_path, windows):
    path = tmp_path / "metrics.csv"
    text = HEADER + rows(range(1, 50), "a") + rows(range(1, 50), "b")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") if windows else text)
    rollback.cut_table(path, 2)
    kept = rows([1], "a") + rows([1], "b") + rows([2], "a") + rows([2], "b")
    assert path.read_bytes() == HEADER + kept


def test_the_cost_does_not_grow_with_the_logs(tmp_path):
    writer = events.EventWriter(tmp_path, 1)
    (path,) = tmp_path.iterdir()
    start = path.stat().st_size
    writer.scalars(5, {"x": 1.0})
    kept = path.read_bytes() + path.read_bytes()[start:] * 480_000
    path.write_bytes(kept)
    writer.scalars(6, {"x": 1.0})
    table = tmp_path / "metrics.csv"
    table.write_bytes(HEADER + rows([5]) * 480_000 + rows([6]))
    began = time.thread_time()
    rollback.cut_table(table, 5)
    rollback.cut_events(tmp_path, 5)
    assert time.thread_time() - began < 0.1  # Merely matching each row takes several times that.
    assert path.stat().st_size == len(kept)
    assert table.stat().st_size == len(HEADER + rows([5]) * 480_000)


@pytest.mark.parametrize("step", [0, 3])
def test_event_files_of_other_writers_are_left_alone(tmp_path, step):
    root = tmp_path / "summaries"
    theirs = tf.summary.create_file_writer(str(root))
    with theirs.as_default():
        tf.summary.scalar("theirs", 1.0, step=9)
    theirs.close()
    shutil.copy(next(root.iterdir()), root / "events.out.tfevents.1700000000.123456")
    (root / "events.out.tfevents.1700000001.123456").write_bytes(random.Random(0).randbytes(99))
    events.EventWriter(tmp_path / "other run", 1).scalars(9, {"x": 1.0})
    (root / "baseline").symlink_to(tmp_path / "other run")
    before = {path: path.read_bytes() for path in tmp_path.rglob("events.*")}
    rollback.cut_events(root, step)
    assert {path: path.read_bytes() for path in tmp_path.rglob("events.*")} == before


def test_a_table_of_the_users_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "metrics.csv"
    path.write_text("epoch,accuracy\n1,0.5\n")
    with pytest.raises(InputError, match="not a run's own table"):
        rollback.cut_table(path, 0)
    assert path.read_text() == "epoch,accuracy\n1,0.5\n"


def test_a_backup_by_hard_link_keeps_its_rows(tmp_path):
    path = tmp_path / "metrics.csv"
    path.write_bytes(HEADER + rows([1, 2]))
    os.link(path, tmp_path / "backup.csv")
    rollback.cut_table(path, 1)
    assert path.read_bytes() == HEADER + rows([1])
    assert (tmp_path / "backup.csv").read_bytes() == HEADER + rows([1, 2])
