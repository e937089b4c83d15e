"""The trackers are used offline: W&B writes to the run's folder, and MLflow to a SQLite file."""

import json
import sys
import threading

import pytest

from tests.support import runs
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.logs import mirror, trackers

pytestmark = pytest.mark.usefixtures("no_plot")


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    variables = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "CACHE", "DATA")},
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


def lose_saves_after(run_dir, step):
    """Leaves the folder as a kill does, with logs that go past the last save."""
    for saved in (each for each in runs.saved_steps(run_dir) if each > step):
        for file in (run_dir / "checkpoints").glob(f"checkpoint-{saved}.*"):
            file.unlink()


def drifts(run_dir, task):
    rows = [row for row in runs.rows(run_dir, "Drift") if row["task"] == task]
    return [(int(row["step"]), pytest.approx(float(row["value"]))) for row in rows]


def test_mlflow_has_one_run_with_the_flags_and_every_point_once(train, run_dir):
    mlflow = pytest.importorskip("mlflow")
    train(steps=40, task="../a(1)")
    train(steps=120, task="../a(1)", mlflow=True)  # What came before is sent too.
    lose_saves_after(run_dir, 80)
    train(steps=160, task="../a(1)", mlflow=True)

    client = mlflow.MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("tfagents_lab").experiment_id])
    assert (run.info.run_name, run.info.status) == ("run", "FINISHED")
    assert (run.data.params["steps"], run.data.tags["resumed with steps"]) == ("120", "160")
    history = client.get_metric_history(run.info.run_id, "_2E._2Fa_281_29-1/Drift")
    assert [(point.step, point.value) for point in history] == drifts(run_dir, "../a(1)-1")
    assert len(history) == 8
    assert run.data.metrics["global/Validation Score"] == -16


def test_wandb_has_one_run_with_the_flags_and_every_point_once(train, run_dir):
    wandb = pytest.importorskip("wandb")
    try:
        train(steps=120, wandb=True)
        lose_saves_after(run_dir, 80)
        train(steps=160, wandb=True)
    finally:
        wandb.teardown()

    logs = sorted(run_dir.glob("wandb/offline-run-*/*.wandb"))
    records = [record for path in logs for record in wandb_records(path)]
    assert len({record.run.run_id for record in records if record.HasField("run")}) == 1
    config = {item.key: item.value_json for record in records for item in record.config.update}
    assert (config["steps"], config["deterministic"]) == ("160", '"true"')
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in each.history.item}
        for each in records
        if each.HasField("history")
    ]
    assert [(row["_step"], row["task-1/Drift"]) for row in rows] == drifts(run_dir, "task-1")
    assert [row["global/Validation Score"] for row in rows] == list(range(-2, -17, -2))


def wandb_records(path):
    """Reads an offline run's file, which has LevelDB's framing after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, start, pieces = path.read_bytes(), 7, b""
    while start + 7 <= len(data):
        if (left := -start % 32768) and left < 7:
            start += left
            continue
        end = start + 7 + int.from_bytes(data[start + 4 : start + 6], "little")
        pieces += data[start + 7 : end]
        if data[start + 6] in (1, 4):  # A whole record, or its last piece.
            yield Record.FromString(pieces)
            pieces = b""
        start = end


def test_a_tracker_that_fails_costs_only_a_warning(train, monkeypatch, caplog):
    pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "no-such-store:runs")
    assert train(mlflow=True).finished
    assert caplog.text.count("--mlflow failed, and the run goes on without it") == 1


def test_a_tracker_that_hangs_holds_up_neither_training_nor_the_exit(train, monkeypatch, caplog):
    pytest.importorskip("mlflow")
    monkeypatch.setattr(trackers.MLflow, "__init__", lambda *_: threading.Event().wait())
    monkeypatch.setattr(mirror, "_PATIENCE_SECONDS", 0.1)
    assert train(mlflow=True).finished
    assert "may lack the last points" in caplog.text


def test_a_missing_package_is_refused_before_anything_is_written(train, run_dir, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match=r"\[wandb\]"):
        train(wandb=True)
    assert not run_dir.exists()
