"""Gymnasium environments as a world: tasks, validation, videos and refusals."""

import json

import pytest
from PIL import Image

from tests.support import processes, runs
from tests.support.worlds import env
from tfagents_lab.errors import InputError

A3C = ("--trainer=a3c", "--deterministic", "--learning_rate=5e-3", "--rmsprop_decay=0.9")


def test_several_ids_are_tasks_with_writers_of_their_own(tmp_path):
    runs.train(tmp_path, *A3C, env("Match", "Double"), "--steps=8e3", "--envs_per_worker=5")
    report = runs.evaluate(tmp_path, "--episodes=7")
    assert report["summary"]["return"] == 6
    for task, best in {"Match-v0": 4, "Double-v0": 8}.items():
        assert report["tasks"][task] == {"return": best, "return_std": 0, "length": 4}
        assert best * 0.8 < runs.board(tmp_path, task).Scalars("Episode Return")[-1].value <= best
        assert runs.board(tmp_path, f"{task}-val").Scalars("Episode Return")[-1].value == best


def test_a_run_finishes_at_its_goal_and_goes_on_for_a_higher_one(tmp_path, caplog):
    flags = (*A3C, env("Match"), "--steps=2e4", "--validate_every=1000")
    outcome = runs.train(tmp_path, *flags, "--stop_at_return=4")
    assert outcome.finished and outcome.step < 1e4 and runs.record(tmp_path)["status"] == "finished"
    assert runs.evaluate(tmp_path, "--checkpoint=best")["step"] == outcome.step
    assert runs.train(tmp_path) == outcome and "already finished" in caplog.text
    assert runs.train(tmp_path, "--stop_at_return=5").step >= 2e4


def test_scores_from_another_environment_do_not_compete(tmp_path):
    flags = (*A3C, "--validate_every=1000", "--stop_at_return=8")
    first = runs.train(tmp_path, *flags, env("Double"), "--steps=2e4").step
    runs.train(tmp_path, *flags, env("Match"), f"--steps={first + 1000}")
    assert runs.evaluate(tmp_path, "--checkpoint=best")["step"] > first


def test_a_tensor_run_is_scored_filmed_and_shown_in_gymnasium(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    runs.train(tmp_path, *A3C, "--env=CartPole-v1", "--vectorization=tensor", "--steps=200")
    flags = f"--run_dir={tmp_path}", "--episodes=2", "--evaluation_steps=8"
    shown = processes.run("evaluate", *flags, "--render")
    assert "CartPole-v1: returns 8, 8" in shown.stdout, shown.stderr
    assert not (tmp_path / "evaluation.json").exists()
    filmed = processes.run("evaluate", *flags, "--video")
    assert filmed.returncode == 0 and not filmed.stderr
    assert json.loads((tmp_path / "evaluation.json").read_text())["summary"]["length"] == 8
    assert Image.open(tmp_path / "videos" / "CartPole-v1.gif").n_frames > 2


def test_a_users_encoder_is_trained_and_saved(tmp_path):
    runs.train(
        tmp_path, *A3C, env("Match"), "--encoder=tests.support.worlds:encoder", "--steps=8e3"
    )
    assert (3, 7) in [each.shape for each in runs.tensors(tmp_path).values()]
    assert runs.evaluate(tmp_path)["summary"]["return"] == 4
    with pytest.raises(InputError, match="Match-v0 does not render"):
        runs.evaluate(tmp_path, "--video")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "Give --env"),
        (("--env=Cartpole-v1",), "Did you mean: `CartPole`"),
        (("--env=nowhere:Thing-v0",), "nowhere cannot be imported"),
        (("--env=CartPole-v1,Acrobot-v1",), "One network needs equal spaces"),
        (("--env=CartPole-v1", "--env_kwargs=gravitty=3"), "gravitty"),
        (("--env=CartPole-v1", "--env_kwargs={'a': 1"), "check its brackets"),
        (("--env=CartPole-v1", "--whiten=8"), "--whiten does not apply"),
        (("--env=CartPole-v1", "--encoder=math:pi"), "not a function"),
        (("--env=CartPole-v1", "--action_mask"), "has no info"),
        (("--env=Pendulum-v1", "--action_mask"), "needs discrete actions"),
        (("--env=Acrobot-v1", "--vectorization=native"), "no native vector version"),
        (("--env=MountainCar-v0", "--vectorization=tensor"), "takes one of CartPole-v1"),
        (("--env=CartPole-v1", "--stop_at_return=9", "--validate_every=0"), "needs validation"),
        (("--env=CartPole-v1", "--end_on_life_loss"), "is for Atari games"),
        (("--env=CartPole-v1", "--frame_stack=2", "--vectorization=native"), "frame_stack needs"),
        (("--env=CartPole-v1", "--frame_stack=2", "--vectorization=tensor"), "or --frame_stack"),
        (("--env=mpe2.simple_spread_v4:parallel_env",), "use --trainer=dop"),
        (("--env=navigation", "--lstm_units=8"), "--lstm_units does not apply"),
        (("--env=navigation", "--network=metric"), "learns from an expert"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *A3C, *flags)
    assert not (tmp_path / "run").exists()
