import pytest

from tests.support import runs
from tests.support.worlds import env
from tfagents_lab.errors import InputError

FAST = ("--deterministic", "--learning_rate=5e-3", "--rmsprop_decay=0.9", "--validate_every=0")
DAGGER = ("--trainer=dagger", *FAST, "--steps=8e3", "--envs_per_worker=8", "--workers=2")
FUNCTION = "--expert_function=tests.support.worlds:"


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """A policy with memory, which recalls its cue."""
    run_dir = tmp_path_factory.mktemp("teacher")
    runs.train(run_dir, "--trainer=a3c", *FAST, env("Recall"), "--lstm_units=16", "--steps=1e4")
    return run_dir


@pytest.mark.parametrize(
    "flags",
    [
        (f"{FUNCTION}match_expert", "--env_kwargs=seen=far", "--normalize_observations"),
        (f"{FUNCTION}box_expert", "--env_kwargs=done=box", "--learning_rate_schedule=linear"),
    ],
)
def test_a_function_teaches(flags, tmp_path):
    runs.train(tmp_path, *DAGGER, env("Match"), *flags)
    assert runs.evaluate(tmp_path)["summary"]["return"] > 3.8
    tags = {"Episode Length", "Episode Pi Similarity", "Episode Loss", "Episode Return"}
    assert set(runs.board(tmp_path, "Match-v0").Tags()["scalars"]) == tags


def test_a_run_teaches_and_the_pupil_needs_it_no_longer(tmp_path):
    teacher, pupil = tmp_path / "teacher", tmp_path / "pupil"
    runs.train(teacher, "--trainer=a3c", *FAST, env("Match"), "--steps=8e3")
    for steps in (4000, 8000):
        runs.train(pupil, *DAGGER, env("Double"), f"--expert_run={teacher}", f"--steps={steps}")
    assert runs.tensors(pupil)["workers/0/aggregate/added"] == 4000  # It outlasted the resume.
    teacher.rename(tmp_path / "gone")
    assert runs.evaluate(pupil)["summary"]["return"] == 8


def test_a_reset_step_is_not_kept(tmp_path):
    flags = env("CountNextStep"), "--vectorization=native", "--expert_function=operator:not_"
    runs.train(tmp_path, *DAGGER, *flags, "--steps=200")
    kept = runs.tensors(tmp_path)["workers/0/aggregate/samples/0/observation"]
    assert set(kept.ravel()) == {0, 1, 2}


def test_an_expert_keeps_its_memory_within_an_episode(teacher, tmp_path):
    runs.train(tmp_path, *DAGGER, env("Recall"), f"--expert_run={teacher}", "--diffidence=1e12")
    assert {row["value"] for row in runs.rows(tmp_path, "Episode Return")} == {"4"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((env("Match"),), "needs --expert_run or --expert_function"),
        ((env("Match"), "--expert_run=nowhere"), "not a run folder"),
        (("--env=CartPole-v1", "--expert_run={}"), "--expert_run=.*saved with observations"),
        (("--env=CartPole-v1", f"{FUNCTION}match_expert"), r"one action of Discrete\(2\)"),
        ((env("Masked"), "--action_mask", f"{FUNCTION}masked_expert"), "the mask forbids"),
        (("--env=navigation", "--expert_run={}"), "does not apply"),
    ],
)
def test_an_expert_that_does_not_fit_is_refused(flags, message, teacher, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *DAGGER, *(flag.format(teacher) for flag in flags))
    assert not (tmp_path / "run").exists()
