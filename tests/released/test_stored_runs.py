"""Run folders and exports as releases wrote them. They never change: a new format adds its own.

These tests use the public API alone, so that they hold through any change of design.
"""

import csv
import json
import tarfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfagents_lab.serving  # noqa: F401 (registers the layers)
from tfagents_lab import api

ARCHIVES = Path(__file__).with_name("format_1")
NAMES = {path.name.removesuffix(".tar.xz") for path in ARCHIVES.glob("*.tar.xz")} - {"common"}
# Each of these has the trainer, the world and the kind of export of a quick case.
SLOW = {"a3c_navigation", "dqn_navigation", "segmenter_volumes", "spiral_toy", "a3c_object_graph"}


def unpack(name, folder):
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    return unpack("common", tmp_path_factory.mktemp("stored")).parent


def saved_flags(run_dir):
    return dict(line.split("=", 1) for line in (run_dir / "flags.cfg").read_text().splitlines())


def rows(run_dir):
    return list(csv.DictReader((run_dir / "metrics.csv").read_text().splitlines()))


def saved_text(run_dir, step, name):
    prefix = run_dir / "checkpoints" / f"checkpoint-{step}"
    return tf.train.load_variable(str(prefix), f"{name}/.ATTRIBUTES/VARIABLE_VALUE")


def assert_close(found, wanted):
    """What a release adds is no difference."""
    for name, value in wanted.items():
        np.testing.assert_allclose(found[name], value, rtol=2e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in sorted(NAMES)]
)
def test_it_is_scored_exported_and_resumed_as_it_was(name, common, tmp_path, caplog, request):
    if name == "spiral_mypaint":
        request.getfixturevalue("libmypaint")
    run_dir = unpack(name, tmp_path)
    flags = run_dir / "flags.cfg"
    flags.write_text(flags.read_text().replace("/stored/", f"{common}/"))
    expected = json.loads((common / "expected" / f"{name}.json").read_text())
    step = expected["request"]["checkpoint"]

    report = api.evaluate(run_dir, **expected["request"])
    assert report["step"] == step
    assert_close(report["summary"], expected["report"]["summary"])
    for task, figures in expected["report"]["tasks"].items():
        assert_close(report["tasks"][task], figures)

    inputs = dict(np.load(common / "expected" / f"{name}_inputs.npz"))
    outputs = dict(np.load(common / "expected" / f"{name}_outputs.npz"))
    assert_close(keras.saving.load_model(run_dir / "export" / "model.keras")(inputs), outputs)
    folder = api.export(run_dir, checkpoint=step, format="keras")
    assert_close(keras.saving.load_model(folder / "model.keras")(inputs), outputs)

    flags_before, rows_before = saved_flags(run_dir), rows(run_dir)
    rules = saved_text(run_dir, step, "rules")
    outcome = api.train(api.read_settings(flags, run_dir=run_dir, steps=step + 1))
    assert outcome.finished and outcome.step > step
    assert saved_text(run_dir, outcome.step, "rules") == rules
    assert rows(run_dir)[: len(rows_before)] == rows_before
    changed = {
        flag for flag, text in saved_flags(run_dir).items() if flags_before.get(flag, text) != text
    }
    assert changed == {"--steps"}
    assert "restart" not in caplog.text and "No replay memory" not in caplog.text
