"""Follows each tutorial in an empty folder, and checks what it tells the reader to expect."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import processes
from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained

TUTORIALS = processes.ROOT / "docs" / "tutorials"


def follow(name, folder):
    """Saves each program, runs each command, and returns all that they printed."""
    env = processes.environment()
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    text, printed = (TUTORIALS / f"{name}.md").read_text("utf-8"), ""
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            (folder / block.splitlines()[0].removeprefix("# ")).write_text(block)
            continue
        script = re.sub(r"^tensorboard .*", r"\g<0> --inspect", block, flags=re.M)  # No server.
        options = {"cwd": folder, "env": env, "timeout": 900, "capture_output": True, "text": True}
        result = subprocess.run(["bash", "-ec", script], **options)
        assert result.returncode == 0, block + result.stderr
        printed += result.stdout
    return printed


def summary(folder, run):
    return json.loads((folder / "runs" / run / "evaluation.json").read_text())["summary"]


def test_each_tutorial_has_a_test():
    names = {f"test_{page.stem.replace('-', '_')}" for page in TUTORIALS.glob("*.md")}
    assert names and names <= globals().keys()


def test_first_agent(tmp_path):
    printed = follow("first-agent", tmp_path)
    assert "resuming at step" in printed and summary(tmp_path, "cartpole_ppo")["return"] > 450
    assert float(re.search(r"Return: (.*)", printed)[1]) > 300
    assert (tmp_path / "runs/cartpole_ppo/videos/CartPole-v1.gif").exists()


@pytest.mark.slow
def test_own_environment(tmp_path):
    assert "2 run(s) in 2 group(s)" in follow("own-environment", tmp_path)
    assert min(summary(tmp_path, run)["success"] for run in ("built_in", "mine")) > 0.9


@pytest.mark.slow
def test_cloning(tmp_path):
    follow("cloning", tmp_path)
    assert min(summary(tmp_path, run)["return"] for run in ("bc", "dagger")) > -120


@pytest.mark.slow
def test_own_photos(tmp_path):
    try:
        pretrained.fetch("hf://timm/resnet18.a1_in1k", "model.safetensors")
    except InputError:
        pytest.skip("ResNet-18 cannot be downloaded.")
    assert "resnet18" in follow("own-photos", tmp_path)
    with (tmp_path / "runs/classifier/predictions/predictions.csv").open() as table:
        assert [row["label"] for row in csv.DictReader(table)] == ["circle", "square", "triangle"]
