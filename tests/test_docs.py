import re
import subprocess
import sys

import pytest

from tests.support import processes, runs


def python_blocks(page):
    text = (processes.ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def test_the_api_examples_run(tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(python_blocks("python.md")))
    command = [sys.executable, "examples.py"]
    options = {"env": processes.environment(), "cwd": tmp_path, "timeout": 120}
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0 and "Finished at step" in result.stdout, result.stderr


def test_the_example_trainer_learns(tmp_path):
    (tmp_path / "mean.py").write_text(python_blocks("trainers.md")[0])
    result = processes.run("train", "--trainer=mean:Mean", "--steps=1e4", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    estimate = runs.rows(tmp_path / "runs" / "mean", "Estimate")[-1]["value"]
    assert float(estimate) == pytest.approx(0.5, abs=0.03)
