import json
import math
import signal

import pytest
from PIL import Image

from tests.support import processes, runs
from tests.support.runs import evaluate
from tests.support.scenes import write_dump
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime import training
from tfagents_lab.trainers.dagger import expert_share

EPISODE_TAGS = ("Episode Length", "Episode Pi Similarity", "Episode Loss", "Episode Success")
SMALL = (
    *("--flagfile=navigation_dagger", "--whiten=24", "--width=48", "--envs_per_worker=32"),
    *("--targets=hall:1,14,kitchen:3,40", "--validation_targets=hall:20", "--diffidence=500"),
    *("--test_targets=kitchen:22", "--learning_rate=5e-3", "--deterministic", "--steps=6e4"),
    "--rmsprop_decay=0.9",
)


def train(scenes, run_dir, *flags):
    runs.train(run_dir, *SMALL, f"--scenes={scenes}", *flags)


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("trained")
    train(scenes, run_dir)
    return run_dir


def test_it_learns_and_a_new_process_reports_it_beside_the_baselines(trained):
    result = processes.run("evaluate", f"--run_dir={trained}", "--video")
    assert result.returncode == 0 and not result.stderr
    report = json.loads((trained / "evaluation.json").read_text())
    summary = report["summary"]
    assert summary["success"] == 1 and summary["spl"] > 0.9 and summary["random_spl"] < 0.3
    assert summary["shortest_path_length"] <= summary["length"] < summary["random_length"]
    assert summary["unseen_spl"] == report["tasks"]["kitchen-test-22"]["spl"]
    assert summary["validation_spl"] == report["tasks"]["hall-val-20"]["spl"]
    for row in ("hall-14", "kitchen-test-22", "random overall", "unseen shortest path overall"):
        assert row in result.stdout
    assert Image.open(trained / "videos" / "hall-train.gif").n_frames > 2
    assert evaluate(trained) == report


def test_every_task_has_the_same_tags_and_test_targets_have_none(trained):
    tasks = {"hall-1", "hall-14", "kitchen-3", "kitchen-40", "hall-val-20"}
    assert {row["task"] for row in runs.rows(trained)} == {*tasks, "global"}
    for task in tasks:
        assert set(runs.board(trained, task).Tags()["scalars"]) == set(EPISODE_TAGS)
    similarity = runs.board(trained, "hall-1").Scalars("Episode Pi Similarity")
    assert similarity[0].value < 0.8 and 0.9 < similarity[-1].value <= 1
    assert all(float(row["value"]) > 0 for row in runs.rows(trained, "Gradient Norm"))


def test_best_and_all_choose_by_validation(trained):
    scores = {
        int(row["step"]): float(row["value"]) for row in runs.rows(trained, "Validation Score")
    }
    best = max(reversed(scores), key=scores.get)
    first = runs.saved_steps(trained)[0]
    for choice, step in {"best": best, "all": best, first: first}.items():
        assert evaluate(trained, f"--checkpoint={choice}", "--episodes=1")["step"] == step
    with pytest.raises(InputError, match="there is none such"):
        evaluate(trained, "--checkpoint=1")


def test_validation_never_changes_weights(trained, scenes, tmp_path):
    train(scenes, tmp_path, "--validate_every=0")
    changed = runs.differing(runs.tensors(tmp_path), runs.tensors(trained))
    assert set(changed) <= {"variables/validation/temperature"}  # Learning never reads it.


def test_three_interruptions_and_other_thread_counts_change_no_bit(scenes, tmp_path):
    flags = ("--steps=1.5e5", "--encourage_symmetry", "--feature_variants=2", "--history=2")
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    train(scenes, whole, *flags, "--threads=1")
    command = (*SMALL, *flags, f"--scenes={scenes}", f"--run_dir={broken}", "--threads=4")
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        target = runs.record(broken)["step"] + 15_000
        with processes.started("train", *command) as live:
            live.wait_until(lambda: runs.logged_step(broken) > target)  # noqa: B023
            assert live.stop(number) in (128 + number, -signal.SIGKILL)
    assert processes.run("train", f"--run_dir={broken}").returncode == 0
    assert not runs.differing(runs.tensors(whole), runs.tensors(broken))


def test_the_metric_network_reaches_targets_that_it_never_trained_on(scenes, tmp_path):
    flags = ("--network=metric", "--train_on_all_targets", "--test_targets=kitchen:20,21,22,23")
    train(scenes, tmp_path, *flags, "--steps=2e5")
    summary = evaluate(tmp_path)["summary"]
    assert summary["unseen_success"] > 0.8
    assert summary["unseen_spl"] > 3 * summary["unseen_random_spl"]
    assert {"hall-other", "kitchen-other"} < {row["task"] for row in runs.rows(tmp_path)}


def test_the_original_settings_run_on_a_dump_shaped_like_the_real_one(tmp_path):
    dump = write_dump(tmp_path / "bathroom_02.h5", width=4, depth=4, size=2048, variants=10)
    flags = (f"--scenes={dump}", f"--run_dir={tmp_path / 'run'}", "--steps=100")
    rarely = ("--validate_every=100", "--checkpoint_every=100", "--validation_episodes=1")
    training.train(commands.for_train(["--flagfile=navigation_original", *flags, *rarely]))
    assert runs.tensors(tmp_path / "run")["variables/network/embed/kernel"].shape == (8192, 512)
    validated = {row["task"] for row in runs.rows(tmp_path / "run") if "-val-" in row["task"]}
    assert validated == {f"bathroom_02-val-{state}" for state in (27, 38, 40, 54, 48, 52, 45)}


def test_other_held_out_targets_cannot_be_slipped_into_a_run(trained, scenes):
    with pytest.raises(InputError, match="saved with test targets: kitchen-test-22"):
        train(scenes, trained, "--test_targets=kitchen:30", "--steps=1e5", "--resume")


def test_other_features_under_the_same_names_are_refused(trained, tmp_path):
    write_dump(tmp_path / "hall.h5", width=3, depth=3, seed=5)
    write_dump(tmp_path / "kitchen.h5", width=4, depth=3, seed=1)
    with pytest.raises(InputError, match="saved with the features of hall"):
        evaluate(trained, f"--scenes={tmp_path}")


def test_divergence_is_reported_with_task_and_step_and_not_saved(scenes, tmp_path):
    with pytest.raises(RunError, match=r"at step [\d,]+, in worker \d \(hall-1.*not finite"):
        train(
            scenes,
            tmp_path,
            "--optimizer=sgd",
            "--rmsprop_decay=0.99",
            "--clip_norm=0",
            "--learning_rate=1e9",
        )
    for step in runs.saved_steps(tmp_path):
        assert all(math.isfinite(each.sum()) for each in runs.tensors(tmp_path, step).values())


def test_the_expert_acts_as_often_as_diffidence_says(scenes, tmp_path):
    assert expert_share(750, round(750 * math.log(750))) == pytest.approx(0.5, abs=1e-3)
    assert expert_share(0, 0) == expert_share(750, 10**12) == 0
    train(scenes, tmp_path, "--diffidence=1e12", "--learning_rate=0", "--steps=5000")
    lengths = [row for row in runs.rows(tmp_path, "Episode Length") if "val" not in row["task"]]
    assert 1 <= max(float(row["value"]) for row in lengths) <= 8  # The longest shortest path.
