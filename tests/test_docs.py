import re
import subprocess
import sys

import pytest

from scripts import flag_reference
from tests.support import processes, runs


def python_blocks(page):
    text = (processes.ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_the_api_examples_run(tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(python_blocks("python.md")))
    command = [sys.executable, "examples.py"]
    options = {"env": processes.environment(), "cwd": tmp_path, "timeout": 120}
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0 and "Finished at step" in result.stdout, result.stderr


@pytest.mark.slow
def test_the_example_trainer_learns(tmp_path):
    (tmp_path / "mean.py").write_text(python_blocks("trainers.md")[0])
    result = processes.run("train", "--trainer=mean:Mean", "--steps=1e4", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    estimate = runs.rows(tmp_path / "runs" / "mean", "Estimate")[-1]["value"]
    assert float(estimate) == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
def test_the_example_environment_is_learnt(tmp_path):
    (tmp_path / "corridor.py").write_text(python_blocks("environments.md")[0])
    page = (processes.ROOT / "docs" / "environments.md").read_text(encoding="utf-8")
    flags = re.search(r"tfagents_lab.train (.*)", page)[1].split()
    result = processes.run("train", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    score = runs.rows(tmp_path / "runs" / "ppo", "Validation Score")[-1]["value"]
    assert float(score) == pytest.approx(0.7)


def test_the_flag_reference_is_up_to_date():
    page = processes.ROOT / "docs" / "flag-reference.md"
    assert page.read_text(encoding="utf-8") == flag_reference.page(), flag_reference.__doc__


def test_every_link_leads_somewhere():
    for page in (processes.ROOT / "README.md", *(processes.ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = (
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                )
                assert anchor in slugs, (page, name, anchor)
