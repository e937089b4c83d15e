"""Gymnasium environments as a world: tasks, validation, videos and refusals."""

import json
import random

import keras
import numpy as np
import pytest
from PIL import Image

from tests.support import processes, runs
from tests.support.worlds import Count, env
from tfagents_lab.envs.host import recipes
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.streams import Stream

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
    runs.train(tmp_path, *flags, env("Match"), f"--steps={first + 1000}", "--resume")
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
        (("--env=CartPole-v1", "--encoder=math:pi"), "must be a function"),
        (("--env=CartPole-v1", "--action_mask"), "has no info"),
        (("--env=Pendulum-v1", "--action_mask"), "needs discrete actions"),
        (("--env=Acrobot-v1", "--vectorization=native"), "no native vector version"),
        (("--env=MountainCar-v0", "--vectorization=tensor"), "takes one of CartPole-v1"),
        (("--env=CartPole-v1", "--stop_at_return=9", "--validate_every=0"), "needs validation"),
        (("--env=CartPole-v1", "--end_on_life_loss"), "is for Atari games"),
        (("--env=CartPole-v1", "--frame_stack=2", "--vectorization=native"), "frame_stack needs"),
        (("--env=CartPole-v1", "--frame_stack=2", "--vectorization=tensor"), "or --frame_stack"),
        (("--env=mpe2.simple_spread_v4:parallel_env",), "use --trainer=mappo, qmix or dop"),
        (("--env=CartPole-v1", "--initial_log_std=-1"), "apply to the discrete actions"),
        (("--env=CartPole-v1", "--hidden=", "--activation=relu"), "--activation does not apply"),
        (("--env=FrozenLake-v1", "--normalize_observations"), "apply to categories"),
        (("--env=CartPole-v1", "--validation_env=Acrobot-v1"), "validation's Acrobot-v1 has"),
        (("--env=CartPole-v1", "--validation_env=Nothing-v0"), "--validation_env=Nothing-v0"),
        (("--env=navigation", "--lstm_units=8"), "--lstm_units does not apply"),
        (("--env=navigation", "--network=metric"), "learns from an expert"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *A3C, *flags)
    assert not (tmp_path / "run").exists()


def test_validation_has_environments_of_its_own_and_infos_are_logged(tmp_path, caplog):
    flags = (*A3C, env("Graded"), "--steps=400", "--validate_every=400")
    runs.train(tmp_path, *flags, "--env_kwargs=level=2,length=3", "--validation_env_kwargs=level=5")
    assert caplog.text.count("Box(0.0, 3.0, (1,), float32), a vector, not scaled") == 1
    assert "Validation:  Graded-v0 {'level': 5, 'length': 3}" in caplog.text
    for task, level in {"Graded-v0": 2, "Graded-v0-val": 5}.items():
        found = {row["name"]: row["value"] for row in runs.rows(tmp_path) if row["task"] == task}
        assert found == {
            **{"Episode Return": "3", "Episode Length": "3", "info/length": "3"},
            **{"Episode Success": str(int(level > 2)), "level": str(level)},
        }
        assert runs.board(tmp_path, task).Scalars("level")[-1].value == level
    assert runs.evaluate(tmp_path, "--episodes=2")["summary"] == {
        **{"return": 3, "return_std": 0, "length": 3},
        **{"success": 1, "level": 5, "info/length": 3},
    }
    other = runs.evaluate(tmp_path, "--validation_env=Count-v0", "--validation_env_kwargs=")
    assert list(other["tasks"]) == ["Count-v0"] and "level" not in other["summary"]


def test_a_resume_draws_new_episodes_from_the_global_generators():
    def first_draws(step):
        recipe = recipes.Recipe("Count", Count, {})
        HostEnv(Tasks([recipe], "inline"), 2).start(0, 2, Stream(0, 0).seed(step))
        return random.random(), np.random.random()

    draws = []
    for step in (0, 64, 0):
        keras.utils.set_random_seed(0)  # As building a trainer does.
        draws.append(first_draws(step))
    assert draws[0] == draws[2] and not set(draws[0]) & set(draws[1])
