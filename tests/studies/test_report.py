import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import processes, runs
from tfagents_lab.errors import InputError
from tfagents_lab.metrics.intervals import mean_and_margin
from tfagents_lab.studies import charts, groups, page

HOSTILE = "<script>document.title='hit'</script>$x"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for rate, seed in [(0.1, 0), (0.1, 1), (0.2, 0)]:
        flags = [f"--learning_rate={rate}", f"--seed={seed}", f"--task={HOSTILE}", "--steps=100"]
        runs.train(run := folder / f"{rate}-{seed}", processes.PROBE, "--workers=2", *flags)
        scores = {"step": 50, "summary": {"return": seed}, "tasks": {HOSTILE: {"return": 2 + seed}}}
        (run / "evaluation.json").write_text(json.dumps(scores))
    (run / "videos").mkdir()
    Image.new("P", (4, 4)).save(run / "videos" / "walk.gif")
    return folder


def test_the_page_groups_seeds_and_holds_all_that_it_shows(folder, tmp_path):
    result = processes.run("report", folder, folder / "0.1-0", cwd=tmp_path)
    assert result.returncode == 0 and "3 run(s) in 2 group(s)" in result.stdout, result.stderr
    html = (tmp_path / "report.html").read_text()
    assert "<td>learning_rate=0.1</td><td>2</td>" in html and "<th>--seed</th>" in html
    assert "2.5 &#177; 6.35" in html and "data:image/gif" in html
    assert "<script>" not in html and html.count("src=") == html.count('src="data:')


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed.")
def test_chromium_shows_a_users_names_as_text(folder, tmp_path):
    page.write([folder], tmp_path / "page.html")
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    command = ["chromium", "--headless", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)]
    command += [f"--user-data-dir={tmp_path}/profile", "--dump-dom", tmp_path / "page.html"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>Runs</title>" in shown and "&lt;script&gt;document" in shown


def test_a_damaged_file_is_named_and_a_folder_without_runs_refused(folder, tmp_path, caplog):
    with pytest.raises(InputError, match="no run is there"):
        groups.read([tmp_path])
    shutil.copytree(folder / "0.1-0", tmp_path / "run")
    (tmp_path / "run" / "evaluation.json").write_text("{")
    (tmp_path / "run" / "metrics.csv").unlink()
    page.write([tmp_path], tmp_path / "page.html")
    assert "evaluation.json is damaged" in caplog.text and "no curves" in caplog.text


def test_a_copy_of_a_run_is_no_further_seed(folder, tmp_path):
    shutil.copytree(folder / "0.1-0", tmp_path / "copy")
    (found,) = groups.read([folder, tmp_path]).values()
    assert [len(group.runs) for group in found] == [2, 1, 1]
    assert len({group.label for group in found}) == 3


def test_unlike_tasks_share_no_chart_and_each_names_its_score(tmp_path):
    for name, flags in {
        "pole": "--trainer=ppo\n--env=CartPole-v1",
        "pole by dqn": "--trainer=dqn\n--env=CartPole-v1",
        "rooms": "--trainer=ppo\n--env=navigation",
        "cells": "--trainer=segmenter\n--data=/home/me/cells\n--best_by=min:loss",
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "flags.cfg").write_text(flags)
        table = "step,seconds,task,name,value\n1,1,global,Validation Score,2\n"
        (tmp_path / name / "metrics.csv").write_text(table)
    assert {task.name: len(each) for task, each in groups.read([tmp_path]).items()} == {
        "segmenter on me/cells": 1,
        "CartPole-v1": 2,
        "navigation": 1,
    }
    page.write([tmp_path], tmp_path / "page.html")
    assert re.findall(
        r"<figcaption>Validation Score: (.*?)<", (tmp_path / "page.html").read_text()
    ) == [
        "minus the mean loss",
        "the mean return of an episode",
        "the success weighted by path length (SPL)",
    ]


def test_curves_are_pooled_where_all_of_them_have_points():
    curves = [np.array([[0, 0.0], [4, 4]]), np.array([[1, 3.0], [2, 4], [9, 11]])]
    places, means, margins = charts.pooled(curves)
    assert (places.tolist(), means.tolist()) == ([1, 2, 4], [2, 3, 5])
    assert margins == pytest.approx(12.706)


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=40))
def test_the_margin_is_students(values):
    wanted = scipy.stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5
    assert mean_and_margin(np.array(values))[1] == pytest.approx(wanted, rel=1e-3)


def test_a_report_replaces_an_earlier_one_and_no_other_page(folder, tmp_path):
    out = tmp_path / "report.html"
    out.write_text("<!doctype html>\n<title>Runs</title>")
    with pytest.raises(InputError, match="is not a report"):
        page.write([folder], out)
    out.unlink()
    (tmp_path / "run").mkdir()
    shutil.copy(folder / "0.1-0" / "flags.cfg", tmp_path / "run")
    page.write([tmp_path / "run"], out)
    page.write([tmp_path / "run"], out)
