import pytest

from tests.support import runs
from tests.support.worlds import Match, env
from tfagents_lab import api
from tfagents_lab.config import commands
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


LIVE = "--expert=tests.support.taught:"


@pytest.mark.parametrize("stepping", ["inline", pytest.param("subprocess", marks=pytest.mark.slow)])
def test_a_live_expert_teaches_a_learner_with_memory(stepping, tmp_path):
    flags = f"{LIVE}Peeker", "--lstm_units=16", "--rollout_steps=4", f"--vectorization={stepping}"
    runs.train(tmp_path, *DAGGER, env("Recall"), *flags, "--steps=4e3")
    assert runs.evaluate(tmp_path)["summary"]["return"] == 4
    assert {row["value"] for row in runs.rows(tmp_path, "expert_failed")} == {"0"}


def test_an_expert_that_fails_ends_its_episode_and_not_the_run(tmp_path):
    runs.train(tmp_path, *DAGGER, env("Match"), f"{LIVE}Quitter", "--steps=3e3")
    failed = [float(row["value"]) for row in runs.rows(tmp_path, "expert_failed")]
    lengths = [float(row["value"]) for row in runs.rows(tmp_path, "Episode Length")]
    assert failed[0] > 0.5 and lengths[0] < 3 and (failed[-1], lengths[-1]) == (0, 4)


def test_an_expert_that_never_works_ends_the_run_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"act\(observation\) all 30 times: AttributeError.*typo"):
        runs.train(tmp_path, *DAGGER, env("Match"), f"{LIVE}Broken")


@pytest.mark.parametrize("done", ["discrete", "box"])
def test_an_unsure_learner_asks_less_and_counts_each_call(done, tmp_path):
    calls = []

    def expert(observation):
        calls.append(observation)
        return Match.DONE[done][1](int(observation.argmax()))

    flags = *DAGGER, env("Match"), f"--env_kwargs=done={done}", "--ask_above=0.1"
    settings = commands.for_train([*flags, f"--run_dir={tmp_path}", "--steps=6e3"])
    api.train(settings, expert_function=expert)
    summary = runs.evaluate(tmp_path, "--checkpoint=latest")["summary"]
    assert summary["return"] > 3.7 and 200 < summary["labels_asked"] == len(calls) < 1500
    kept = runs.tensors(tmp_path)
    assert sum(kept[f"workers/{n}/aggregate/added"] for n in range(2)) == len(calls)
