"""The examples of a user's own policy, loss and world, run as their docstrings say."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import processes, runs

EXAMPLES = processes.ROOT / "examples"


def python(folder, *arguments, **variables):
    options = {"env": processes.environment() | variables, "cwd": folder, "timeout": 600}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_own_policy(tmp_path):
    python(tmp_path, EXAMPLES / "own_policy.py")
    report = json.loads((tmp_path / "runs/own_policy/evaluation.json").read_text())
    assert report["summary"]["return"] > 100  # By chance, 22.


def test_own_loss(tmp_path):
    python(tmp_path, EXAMPLES / "own_loss.py")
    run_dir = tmp_path / "runs/own_loss"
    errors = [float(row["value"]) for row in runs.rows(run_dir, "Decoder Loss")]
    assert errors[-1] < errors[0] / 3
    assert runs.tensors(run_dir)["variables/decoder/bias"].any()


def test_own_world(tmp_path):
    source = shutil.copytree(EXAMPLES / "own_world", tmp_path / "source")
    python(tmp_path, "-m", "pip", "install", "--quiet", "--no-deps", "--target=site", source)
    path = {"PYTHONPATH": f"{processes.ROOT}:{tmp_path / 'site'}"}
    flags = (
        "--trainer=dagger --env=ladder --rungs=6 --steps=2e4 --optimizer=adam --learning_rate=0.01"
    )
    python(tmp_path, "-m", "tfagents_lab.train", *flags.split(), "--test_after_train", **path)
    report = json.loads((tmp_path / "runs/dagger/evaluation.json").read_text())
    returns = {task: figures["return"] for task, figures in report["tasks"].items()}
    assert returns == pytest.approx({"up": 0.7, "down": 0.8})
    assert report["summary"]["success"] == 1 and report["summary"]["rungs_left"] == 0


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.py")), ids=lambda path: path.name)
def test_an_example_imports_only_public_names(path):
    ours = [line for line in path.read_text().splitlines() if line.startswith(("import", "from"))]
    assert {line for line in ours if "tfagents_lab" in line} == {"from tfagents_lab import api"}
