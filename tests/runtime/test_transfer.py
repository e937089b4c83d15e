"""`--init_from`, and the flags that decide which weights learn, measured on the updates."""

import json
import logging
import shutil

import numpy as np
import pytest

from tests.support import runs
from tfagents_lab.errors import InputError

SMALL = ("--deterministic", "--workers=1", "--envs_per_worker=2", "--rollout_steps=8")
SMALL += ("--validate_every=0", "--steps=16", "--summary_every=1000")
GYM = (*SMALL, "--env=CartPole-v1", "--hidden=8,8", "--normalize_observations")
A3C = ("--trainer=a3c", *GYM)
REPLAY = ("--warmup_steps=4", "--learn_every=4")
TRAINERS = {
    "a3c": A3C,
    "ppo": ("--trainer=ppo", *GYM, "--minibatch_size=8", "--update_epochs=1"),
    "dqn": ("--trainer=dqn", *GYM, *REPLAY),
    "dop": ("--trainer=dop", *SMALL, *REPLAY, "--env=MatrixGame-v0", "--critic_units=8"),
}
HEAD = "network/actor/head"


def variables(run_dir):
    return {name.removeprefix("variables/"): x for name, x in runs.tensors(run_dir).items()}


def weights(run_dir):
    return {k: x for k, x in variables(run_dir).items() if k.startswith(("network/", "critic/"))}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    runs.train(folder, *A3C, "--steps=64", "--seed=7")
    return folder


def test_what_matches_is_loaded_and_listed_and_counters_start_afresh(source, tmp_path, caplog):
    other = "--env=Acrobot-v1", "--trainer=dqn", *REPLAY, "--learning_rate=0", "--target_every=99"
    with caplog.at_level(logging.INFO, "tfagents_lab"):
        runs.train(tmp_path, *GYM, *other, f"--init_from={source}")
    before, now = variables(source), variables(tmp_path)
    kernel = "network/actor/hidden_1/kernel"
    np.testing.assert_array_equal(now[kernel], before[kernel])
    np.testing.assert_array_equal(now[f"target/{kernel.replace('/', '_')}"], before[kernel])
    assert (now["step"], now["optimizer/iteration"]) == (16, 3)
    assert [x for name, x in now.items() if name.endswith("/count")] == [16]

    loaded, skipped = caplog.text.split("Skipped:")
    assert kernel in loaded and kernel not in skipped
    assert f"{HEAD}/kernel: (8, 3) here, (8, 2) there" in skipped
    assert "network/critic/head/kernel: only there" in skipped


def test_loaded_weights_keep_their_rate_after_their_source_is_gone(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy")
    flags = *A3C, "--hidden=8,4", f"--init_from={copy}", "--pretrained_learning_rate=0"
    runs.train(tmp_path / "run", *flags)
    first = weights(tmp_path / "run")
    shutil.rmtree(copy)
    runs.train(tmp_path / "run", "--steps=48")
    now, before = weights(tmp_path / "run"), weights(source)
    fresh = {name for name in now if now[name].shape != before[name].shape}
    assert set(runs.differing(first, now)) == fresh and fresh
    assert all((now[name] == before[name]).all() for name in now.keys() - fresh)


@pytest.mark.parametrize("name", TRAINERS)
def test_only_the_named_weights_learn_until_a_resume_frees_the_rest(name, tmp_path):
    prefix = "critic/mixer" if name == "dop" else HEAD

    def after(steps, free):
        runs.train(
            tmp_path, *TRAINERS[name], f"--steps={steps}", f"--train_only={free}", "--resume"
        )
        return weights(tmp_path)

    first, second, third = after(16, prefix), after(48, prefix), after(80, "")
    assert set(runs.differing(first, second)) == {each for each in first if each.startswith(prefix)}
    assert any(each.endswith("hidden_0/kernel") for each in runs.differing(second, third))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--init_from={}/nowhere",), "no checkpoint is there"),
        (("--init_from={}", "--hidden=", "--env=Acrobot-v1", "--trainer=dqn"), "no trainable"),
        (("--init_from={}", "--resume_from={}", "--steps=999"), "Give --resume_from, to go on"),
        (("--pretrained_learning_rate=1e-5",), "trains none such"),
        (("--init_from={}", "--pretrained_learning_rate=1", "--learning_rate=0"), "above 0"),
        (("--train_only=head",), f"(?s)no trainable weight's name begins so.*{HEAD}/bias"),
    ],
)
def test_flags_that_cannot_work_are_refused_and_leave_no_folder(flags, message, source, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *A3C, *(flag.format(source) for flag in flags))
    assert not (tmp_path / "run").exists()


def test_a_run_is_not_started_again_from_other_weights(source):
    with pytest.raises(InputError, match="--init_from needs a new --run_dir"):
        runs.train(source, f"--init_from={source}", "--steps=999")


def test_a_finished_run_is_tested_with_the_checkpoint_that_validates_best(source, tmp_path):
    run_dir = shutil.copytree(source, tmp_path / "run")
    runs.train(run_dir, "--test_after_train")
    report = json.loads((run_dir / "evaluation.json").read_text())
    scores = report["validation_scores"]
    assert list(map(int, scores)) == runs.saved_steps(run_dir)
    assert scores[str(report["step"])] == max(scores.values())
