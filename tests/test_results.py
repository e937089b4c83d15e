import os
import re
import subprocess
import sys

import pytest

from scripts.results import page, rows
from tests.support import processes


def test_each_row_is_a_valid_command_and_each_record_has_a_row():
    listed = [row for section in rows.sections() for row in section.rows]
    assert len(listed) == len(rows.by_name())  # No two share a name.
    assert rows.records().keys() <= rows.by_name().keys()
    for row in listed:
        assert set(row.needs) <= rows.by_name().keys()
        rows.settings_of(row)


def test_no_score_is_of_other_settings_than_its_row_now_has():
    listed = rows.by_name()
    records = rows.records().items()
    stale = [
        name for name, each in records if each["settings"] != rows.settings_digest(listed[name])
    ]
    assert not stale, "Run `scripts/reproduce ROW --record`."


def test_each_headline_of_the_readme_is_a_recorded_score():
    readme = (processes.ROOT / "README.md").read_text()
    headlines = re.findall(r"^\| `([\w-]+)` \|.*\| (.*) \|$", readme, re.MULTILINE)
    assert len(headlines) > 10
    number = re.compile(r"(?<![\w-])-?\d[\d,.]*\d")
    for name, score in headlines:
        recorded = page.scores(rows.by_name()[name], rows.records()[name])
        assert set() < set(number.findall(score)) <= set(number.findall(recorded)), name


def test_a_score_is_the_mean_with_each_seed_beside_it():
    row = rows.Row("a", "", {"return": "Return", "absent": "", "spl": "SPL"}, [])
    runs = [{"scores": {"return": value, "spl": 0.5}} for value in (1200, -80.44)]
    assert page.scores(row, {"runs": runs}) == "Return 560 (1,200; -80.4), SPL 0.500"


def reproduce(folder, *arguments):
    command = [processes.ROOT / "scripts" / "reproduce", *arguments]
    env = os.environ | {"VIRTUAL_ENV": sys.prefix}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_changed_command_is_not_recorded(tmp_path):
    result = reproduce(tmp_path, "matrix_dop", "--steps=100", "--record")
    assert result.returncode == 2 and "no flags but --data" in result.stderr


@pytest.mark.slow
def test_each_seed_of_a_row_gets_a_folder_of_its_own(tmp_path):
    result = reproduce(tmp_path, "matrix_dop-adam", "--steps=200")
    assert result.returncode == 0 and "matrix_dop-adam: Return" in result.stdout, result.stderr
    saved = sorted((tmp_path / "runs" / "reproduce").glob("matrix_dop-adam*/flags.cfg"))
    assert len(saved) == 3 and all("--optimizer=adam" in each.read_text() for each in saved)
