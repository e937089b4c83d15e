"""The programs in the manual of release ddae96f, word for word. They must keep working."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import processes


@pytest.fixture
def python(tmp_path):
    shutil.copytree(Path(__file__).with_name("programs"), tmp_path, dirs_exist_ok=True)

    def run(line):
        options = {"env": processes.environment(), "cwd": tmp_path, "timeout": 600}
        command = [sys.executable, *line.split()]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_training_evaluating_and_acting_from_python(python, tmp_path):
    python("train_evaluate_act.py")
    assert (
        json.loads((tmp_path / "runs/pole/evaluation.json").read_text())["summary"]["return"] > 200
    )


def test_an_own_environment_and_encoder(python):
    assert "Finished at step 2,0" in python("own_environment.py")


def test_an_own_trainer(python, tmp_path):
    python("-m tfagents_lab.train --trainer=mean:Mean --steps=1e4")
    rows = csv.DictReader((tmp_path / "runs/mean/metrics.csv").read_text().splitlines())
    estimates = [float(row["value"]) for row in rows if row["name"] == "Estimate"]
    assert estimates[-1] == pytest.approx(0.5, abs=0.03)


def test_an_own_environment_by_its_name(python, tmp_path):
    flags = "--trainer=ppo --env=corridor:Corridor --env_kwargs=length=7 --steps=2e4"
    python(f"-m tfagents_lab.train {flags}")
    python("-m tfagents_lab.evaluate --run_dir=runs/ppo")
    report = json.loads((tmp_path / "runs/ppo/evaluation.json").read_text())
    assert report["summary"]["return"] == pytest.approx(0.7)
