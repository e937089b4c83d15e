import numpy as np
import pytest

from tests.support import runs
from tests.support.taught import recorded
from tests.support.worlds import Match, env
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError

BC = ("--trainer=bc", "--steps=2e4", "--batch_size=64", "--learning_rate=1e-2")
BC += ("--validate_every=1e4", "--checkpoint_every=1e4")


def demonstrations(folder, **keywords):
    np.savez(folder / "demos.npz", **recorded(**keywords))
    return f"--demonstrations={folder}/demos.npz"


def test_it_clones_with_no_environment_and_loads_without_the_file(tmp_path):
    runs.train(run := tmp_path / "run", *BC, demonstrations(tmp_path, seen="far"))
    assert float(runs.rows(run, "Validation Accuracy")[-1]["value"]) == 1
    summary = runs.evaluate(run)["summary"]
    assert summary["accuracy"] == 1 and summary["loss"] < 0.05

    demonstrations(tmp_path, seen="far", seed=100)
    with pytest.raises(InputError, match="not those that this run was trained on"):
        runs.evaluate(run)
    (tmp_path / "demos.npz").unlink()
    agent = api.load(run)
    assert [agent.act(Match.SEEN["far"][1](cue)) for cue in range(3)] == [5, 6, 7]
    with pytest.raises(InputError, match="no environment"):
        agent.make_env()


def test_a_recurrent_clone_remembers_and_a_feed_forward_one_cannot(tmp_path):
    flags = *BC, env("Recall"), demonstrations(tmp_path, recall=True)
    for units, fits in ((16, lambda score: score == 4), (0, lambda score: score < 3)):
        runs.train(tmp_path / str(units), *flags, f"--lstm_units={units}")
        assert fits(runs.evaluate(tmp_path / str(units))["summary"]["return"])


def test_ppo_starts_as_the_clone_with_its_network_flags_and_its_own_noise(tmp_path):
    task = env("Match"), "--env_kwargs=seen=far,done=box"
    shown = demonstrations(tmp_path, seen="far", done="box")
    runs.train(tmp_path / "bc", *BC, *task, shown, "--hidden=24")
    frozen = "--trainer=ppo", "--learning_rate=0", "--steps=1", "--initial_log_std=-4"
    runs.train(tmp_path / "ppo", *frozen, *task, "--rollout_steps=8", f"--init_from={tmp_path}/bc")
    saved = commands.saved(tmp_path / "ppo")
    assert saved.hidden == (24,) and saved.normalize_observations
    assert float(runs.rows(tmp_path / "ppo", "Episode Return")[0]["value"]) > 3.7


def test_a_clone_of_other_spaces_is_refused_and_not_rescaled(tmp_path):
    runs.train(tmp_path / "bc", *BC, demonstrations(tmp_path, done="multi"), "--steps=1")
    flags = "--trainer=ppo", env("Match"), f"--init_from={tmp_path}/bc"
    with pytest.raises(InputError, match="Clone again with this run's --env"):
        runs.train(tmp_path / "ppo", *flags)


def test_dagger_learns_from_demonstrations_what_its_expert_never_labels(tmp_path):
    def only_the_first(observation):
        return 5 if observation[0] else None

    flags = {"trainer": "dagger", "env": env("Match").removeprefix("--env="), "steps": 4000}
    flags |= {"envs_per_worker": 8, "workers": 1, "validate_every": 0, "learning_rate": 1e-2}
    flags["demonstrations"] = demonstrations(tmp_path).partition("=")[2]
    api.train(api.DaggerSettings(run_dir=tmp_path / "run", **flags), expert_function=only_the_first)
    assert runs.evaluate(tmp_path / "run")["summary"]["return"] == 4


@pytest.mark.slow
def test_a_resume_is_exact(tmp_path):
    flags = *BC, demonstrations(tmp_path), "--deterministic", "--learning_rate_schedule=constant"
    runs.train(tmp_path / "whole", *flags)
    for steps in (5000, 20_000):
        runs.train(tmp_path / "halves", *flags, f"--steps={steps}")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "halves"))


def test_bad_demonstrations_leave_no_run(tmp_path):
    with pytest.raises(InputError, match=r"demos.npz, row 0: .*shape"):
        runs.train(tmp_path / "run", *BC, "--env=CartPole-v1", demonstrations(tmp_path))
    assert not (tmp_path / "run").exists()
