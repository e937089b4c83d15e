"""A run folder of format 1 from before its checkpoints and flags had their final form."""

import shutil
from pathlib import Path

import pytest

from tests.support import runs
from tfagents_lab import api


def test_a_run_of_format_1_opens_whole_and_resumes(tmp_path, caplog):
    stored = Path(__file__).with_name("format_1") / "early_dqn"
    run_dir = shutil.copytree(stored, tmp_path / "run")
    assert api.evaluate(run_dir, episodes=3)["summary"]["return"] == pytest.approx(8.666667)

    runs.train(tmp_path / "branch", f"--resume_from={run_dir}", "--steps=72")
    assert not runs.differing(runs.tensors(stored), runs.tensors(tmp_path / "branch", 64))

    assert runs.train(run_dir, "--steps=128").step == runs.replay(run_dir)["added"] == 128
    assert runs.rows(run_dir)[: len(runs.rows(stored))] == runs.rows(stored)
    steps = [point.step for point in runs.board(run_dir).Scalars("Epsilon")]
    assert steps == [32, 64, 96, 128] and "restart" not in caplog.text
