import re

import pytest

from tests.support import processes, runs


def python_blocks(page):
    text = (processes.ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def test_the_example_trainer_learns(tmp_path):
    (tmp_path / "mean.py").write_text(python_blocks("trainers.md")[0])
    result = processes.run("train", "--trainer=mean:Mean", "--steps=1e4", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    estimate = runs.rows(tmp_path / "runs" / "mean", "Estimate")[-1]["value"]
    assert float(estimate) == pytest.approx(0.5, abs=0.03)
