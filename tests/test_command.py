"""What the commands print, and how they exit."""

import contextlib
import os
import pty
import re
import resource
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.support import processes, runs
from tests.support.processes import PROBE


@pytest.mark.parametrize(
    ("command", "flags", "code", "text"),
    [
        ("train", ["--flagfile=navigation_dagger", "--help"], 0, "--diffidence"),
        ("train", ["--flagfile=navigation_dagger", "--stpes=3"], 2, "Did you mean --steps"),
        ("evaluate", ["--help"], 0, "--checkpoint"),
        ("evaluate", ["--run_dir=nowhere"], 2, "not a run folder"),
        ("record", ["--help"], 0, "--features"),
    ],
)
def test_help_and_flag_errors_come_without_tensorflow(command, flags, code, text):
    line = [sys.executable, "-X", "importtime", *processes.command_line(command, *flags)[1:]]
    result = subprocess.run(line, env=processes.environment(), capture_output=True, text=True)
    assert result.returncode == code
    assert text in (result.stderr if code else result.stdout)
    assert not re.search(r"\| +(tensorflow|keras|numpy)$", result.stderr, re.MULTILINE)


def test_a_pipe_gets_the_first_lines_and_plain_progress_and_no_noise(scenes, tmp_path):
    flags = ("--flagfile=navigation_dagger", f"--scenes={scenes}", "--whiten=0", "--steps=1e9")
    with processes.started("train", *flags, f"--run_dir={tmp_path}") as live:
        live.wait_until(lambda: "left" in live.output)
        lines = live.output.splitlines()
    labels = [line.partition(":")[0] for line in lines if not line.startswith(" ")][:4]
    assert lines[1].split() == ["network/embed", "32", "x", "64", "2,112"]
    assert labels == ["Model", "Devices", "Run folder", "TensorBoard"]
    assert re.fullmatch(r"step [\d,]+  0%  [\d,]+ steps/s  .+ left.*", lines[-1])


def test_a_terminal_gets_a_bar_with_pace_and_scores(tmp_path):
    ours, theirs = pty.openpty()
    flags = (PROBE, f"--run_dir={tmp_path}", "--steps=2000", "--pause=0.02")
    process = subprocess.Popen(
        processes.command_line("train", *flags),
        env=processes.environment() | {"TERM": "xterm", "COLUMNS": "120"},
        stdout=theirs,
    )
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # How a terminal ends.
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    assert re.search(r"━.* steps/s .* left  validation", screen.decode())


@pytest.mark.slow
def test_tensorflow_speaks_only_when_asked(scenes, tmp_path):
    noisy = processes.environment() | {"TF_ENABLE_ONEDNN_OPTS": "1"}  # The default on some CPUs.
    for verbosity in (0, 1):
        folder = f"--run_dir={tmp_path / str(verbosity)}"
        flags = ("--flagfile=navigation_dagger", f"--scenes={scenes}", "--whiten=0", folder)
        flags += ("--steps=1", f"--verbosity={verbosity}")
        line = processes.command_line("train", *flags)
        result = subprocess.run(line, env=noisy, capture_output=True, text=True, check=True)
        assert ("oneDNN" in result.stderr) == bool(verbosity)


def test_a_failure_exits_with_1(tmp_path):
    result = processes.run("train", PROBE, f"--run_dir={tmp_path}", "--fault=raise")
    assert result.returncode == 1 and "ZeroDivisionError" in result.stderr


def test_a_full_disk_is_reported_and_earlier_saves_still_load(tmp_path):
    flags = (PROBE, f"--run_dir={tmp_path}", "--size=100000")
    assert processes.run("train", *flags, "--steps=40").returncode == 0
    result = processes.run(
        "train",
        *flags,
        "--steps=80",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert result.returncode == 1 and "Finished" not in result.stdout
    assert re.search(r"Cannot write .*checkpoint-50: .*File too large", result.stderr)
    assert runs.tensors(tmp_path)["step"] == runs.record(tmp_path)["step"] == 40


def test_workers_compute_on_their_own_logical_cpus(tmp_path):
    flags = ("--device=cpu:3", "--workers=4", "--steps=400")
    assert processes.run("train", PROBE, f"--run_dir={tmp_path}", *flags).returncode == 0
    placed = {(row["task"], row["value"]) for row in runs.rows(tmp_path, "Device")}
    assert placed == {("task-0", "0"), ("task-1", "1"), ("task-2", "2"), ("task-3", "0")}


def test_an_absent_gpu_is_an_error(tmp_path):
    absent = len(tf.config.list_physical_devices("GPU"))
    result = processes.run("train", PROBE, f"--run_dir={tmp_path / 'a'}", f"--device=gpu:{absent}")
    assert result.returncode == 2 and not (tmp_path / "a").exists()
    assert re.fullmatch(r"Error: --device=gpu:\d, but TensorFlow finds .*\n", result.stderr)
