"""Callbacks and own metrics as users meet them: in the examples, on a cluster and in a sweep."""

import csv
import json
import runpy
import sys
from pathlib import Path

import pytest

from tests.support import processes, runs
from tests.support.hooks import best_step

FLAGS = ["--trainer=tests.support.hooks:Levels", "--callbacks=tests.support.hooks:Climber"]
FLAGS += ["--workers=2", "--deterministic", "--summary_every=40", "--validate_every=100"]


def run_example(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(processes.ROOT / "examples" / f"{name}.py"), run_name="__main__")
    run_dir = Path("runs", name)
    return run_dir, json.loads((run_dir / "evaluation.json").read_text())["summary"]


def values(run_dir, name, task):
    return [float(row["value"]) for row in runs.rows(run_dir, name) if row["task"] == task]


def test_the_curriculum_grows_the_training_corridors_alone(monkeypatch, tmp_path):
    run_dir, summary = run_example("curriculum", monkeypatch, tmp_path)
    assert set(values(run_dir, "Corridor Length", "global")) == {2, 4, 6, 8, 10, 12}
    trained = values(run_dir, "Episode Length", "env")
    assert trained[0] <= 4 and trained[-1] > 8
    assert min(values(run_dir, "Episode Length", "env-val")) >= 12
    assert summary["return"] == 1 and runs.record(run_dir)["step"] < 50_000


def test_an_environments_own_metric_chooses_the_checkpoint(monkeypatch, tmp_path):
    run_dir, summary = run_example("own_metrics", monkeypatch, tmp_path)
    distances = values(run_dir, "distance", "env-val")
    assert values(run_dir, "Validation Score", "global") == [-each for each in distances]
    assert values(run_dir, "distance", "env")
    assert summary["success"] > 0.8


@pytest.mark.slow
def test_every_process_of_a_cluster_gets_the_calls_and_stops_at_one_step(tmp_path):
    command = [processes.ROOT / "scripts" / "launch_local", "2", *FLAGS, f"--run_dir={tmp_path}"]
    runs.train(tmp_path, *FLAGS, "--steps=80")  # Its calls are made again in both processes.
    with processes.live([*command, "--steps=400"], VIRTUAL_ENV=sys.prefix) as cluster:
        assert cluster.process.wait(400) == 0, cluster.output
    assert (runs.record(tmp_path)["status"], runs.record(tmp_path)["step"]) == ("finished", 160)
    for task in ("task-0", "task-1"):
        assert values(tmp_path, "Level", task) == [0, 0, 1, 1, 102, 202, 203]
        assert values(tmp_path, "First Level", task)[-1] == 102
    assert len((tmp_path / "ends.jsonl").read_text().splitlines()) == 2  # The chief's alone.


@pytest.mark.slow
def test_a_sweeps_runs_have_their_callbacks_and_are_ranked_by_the_chosen_metric(tmp_path):
    flags = [*FLAGS, "--steps=400", "--best_by=min:length", "--grid=size=2", "--seeds=0"]
    result = processes.run("sweep", *flags, f"--sweep_dir={tmp_path}")
    assert result.returncode == 0, result.stderr
    (trial,) = csv.DictReader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines())
    assert (trial["status"], float(trial["score"])) == ("finished", -2)
    assert best_step(tmp_path / trial["first_run"]) == 160
