import re
import subprocess
import sys

import pytest

from scripts import api_reference, flag_reference
from scripts.results import page as results
from tests.support import processes, runs
from tfagents_lab import api

DOCS = processes.ROOT / "docs"


def python_blocks(page):
    text = (DOCS / "how-to" / page).read_text(encoding="utf-8")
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
    page = (DOCS / "how-to" / "environments.md").read_text(encoding="utf-8")
    flags = re.search(r"tfagents_lab.train (.*)", page)[1].split()
    result = processes.run("train", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    score = runs.rows(tmp_path / "runs" / "ppo", "Validation Score")[-1]["value"]
    assert float(score) == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("path", "make"),
    [
        (flag_reference.PATH, flag_reference.page),
        (api_reference.PATH, api_reference.page),
        (results.PATH, results.text),
    ],
    ids=["flags", "api", "results"],
)
def test_a_generated_page_is_up_to_date(path, make):
    assert path.read_text(encoding="utf-8") == make(), "CONTRIBUTING.md says how to write it again."


def test_the_api_reference_has_every_public_name():
    page = api_reference.page()
    assert [name for name in api.__all__ if f"`{name}`" not in page] == []


def test_every_link_leads_somewhere():
    for page in (*processes.ROOT.glob("*.md"), *DOCS.rglob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = (
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                )
                assert anchor in slugs, (page, name, anchor)


def test_every_page_that_the_code_names_exists():
    for folder in ("tfagents_lab", "examples", "scripts"):
        for source in (processes.ROOT / folder).rglob("*.py"):
            for name in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8")):
                assert (processes.ROOT / name).exists(), (source, name)
