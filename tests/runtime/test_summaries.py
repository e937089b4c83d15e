import pytest

from tests.support import runs
from tfagents_lab.runtime.contract import Scalars
from tfagents_lab.runtime.logs.summaries import Summaries
from tfagents_lab.runtime.logs.totals import Totals
from tfagents_lab.runtime.storage.folder import RunFolder


def test_each_task_has_a_writer_with_the_same_scalars_as_the_table(train, run_dir):
    train()
    for task in ("task-0", "task-1"):
        points = runs.board(run_dir, task).Scalars("Drift")
        rows = [row for row in runs.rows(run_dir, "Drift") if row["task"] == task]
        assert [point.step for point in points] == list(range(20, 201, 20))
        assert [point.step for point in points] == [int(row["step"]) for row in rows]
        assert [p.value for p in points] == pytest.approx([float(row["value"]) for row in rows])
    assert list(rows[0]) == ["step", "seconds", "task", "name", "value"]


def test_tensorboard_has_the_networks_graph(train, run_dir):
    train()
    assert any("line" in node.name for node in runs.board(run_dir).Graph().node)


def test_profile_writes_a_trace_of_the_workers(train, run_dir):
    train(profile=True, pause=0.01, steps=2000)
    (trace,) = run_dir.rglob("*.xplane.pb")
    assert b"MatMul" in trace.read_bytes()


def test_what_a_dead_run_logged_past_its_last_save_is_removed(train, run_dir):
    train()
    for step in (160, 180, 200):
        for file in (run_dir / "checkpoints").glob(f"checkpoint-{step}.*"):
            file.unlink()
    (events,) = (run_dir / "summaries" / "task-0").iterdir()
    events.write_bytes(events.read_bytes()[:-5])  # As a kill in the middle of a write leaves it.
    train(steps=180)
    steps = list(range(20, 181, 20))
    assert [point.step for point in runs.board(run_dir, "task-0").Scalars("Drift")] == steps
    assert [int(row["step"]) for row in runs.rows(run_dir, "Learning Rate")] == steps


def test_a_point_is_the_mean_over_the_episodes_of_its_window(tmp_path):
    totals = Totals([Scalars(("a", "b", "idle"), ("x",), [[6], [1], [0]], [3, 1, 0])])
    totals.add([Scalars.of({"x": 6}, "a")])
    assert totals.pooled() == {"x": pytest.approx(13 / 5)}
    Summaries(RunFolder(tmp_path), step=0).add_scalars(5, 1.0, totals.by_task())
    assert {row["task"]: row["value"] for row in runs.rows(tmp_path)} == {"a": "3", "b": "1"}


def test_task_names_stay_text_in_paths_and_spreadsheets(train, run_dir):
    train(task="=../../up")
    assert {row["task"] for row in runs.rows(run_dir, "Drift")} == {"'=../../up-0", "'=../../up-1"}
    assert runs.board(run_dir, "=..%2F..%2Fup-0").Scalars("Drift")
