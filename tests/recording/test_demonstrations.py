import signal

import gymnasium
import minari
import numpy as np
import pytest

from tests.support import processes, runs
from tests.support.taught import ENV, told_expert
from tests.support.worlds import Match, env
from tfagents_lab import record
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.signals import Stop

PEEKER = "tests.support.taught:Peeker"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setattr(record.command, "start_tensorflow", lambda verbosity: None)


@pytest.mark.slow
def test_minari_reads_an_expert_and_its_clone_is_recorded_in_turn(tmp_path):
    assert record.main([f"{ENV}Told", "--dataset_id=told/expert-v0", "--episodes=200"], Stop()) == 0
    written = minari.load_dataset("told/expert-v0")
    assert (written.total_episodes, written.total_steps) == (200, 200)
    for episode in written:
        first = {key: part[0] for key, part in episode.observations.items()}
        assert episode.actions.tolist() == [told_expert(first)] and episode.terminations.all()

    flags = "--trainer=bc", "--demonstrations=told/expert-v0", "--steps=2e4", "--batch_size=64"
    runs.train(tmp_path / "run", *flags, "--validate_every=0", "--learning_rate=3e-3")
    told = ENV.replace("--env", "--validation_env") + "Told"
    record.main(["--run_dir=run", told, "--out=demos/clone", "--episodes=10"], Stop())
    assert [each.rewards[0] for each in minari.MinariDataset("demos/clone/data")] == [1] * 10
    with pytest.raises(InputError, match="exists"):
        record.main([f"{ENV}Told", "--out=demos/clone"], Stop())


def test_babyai_is_written_so_that_minari_can_play_it_again():
    record.main(["--env=minigrid:BabyAI-GoToLocal-v0", "--out=goto", "--episodes=3"], Stop())
    written = minari.MinariDataset("goto/data")
    again = written.recover_environment()
    for episode, facts in zip(written, written.storage.get_episode_metadata(range(3)), strict=True):
        seen = again.reset(seed=facts["seed"])[0]
        assert seen["mission"] == episode.observations["mission"][0]
        np.testing.assert_array_equal(seen["image"], episode.observations["image"][0])
        assert [again.step(action)[1] for action in episode.actions][-1] > 0


def test_a_broken_expert_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="AttributeError"):
        record.main([env("Match"), "--expert=tests.support.taught:Broken", "--out=out"], Stop())
    assert not list(tmp_path.iterdir())


class Dropping(Match):
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps > 30:
            raise ConnectionError("the simulator has gone")
        return super().step(action)


def wrapped_env():
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(env, np.negative, env.observation_space)


def test_an_error_keeps_the_finished_episodes_and_is_reported_as_itself():
    with pytest.raises(ConnectionError):
        record.main([f"--env={__name__}:Dropping", "--out=kept", f"--expert={PEEKER}"], Stop())
    assert minari.MinariDataset("kept/data").total_episodes == 7


def test_only_an_environment_without_wrappers_of_the_users_is_named():
    flags = "--expert_function=numpy:any", "--episodes=1"
    for out, name in (("plain", "CartPole-v1"), ("wrapped", f"{__name__}:wrapped_env")):
        record.main([f"--env={name}", f"--out={out}", *flags], Stop())
    assert minari.MinariDataset("plain/data").env_spec.max_episode_steps == 500
    assert minari.MinariDataset("wrapped/data").env_spec is None


@pytest.mark.slow
def test_a_signal_keeps_the_whole_episodes(tmp_path):
    flags = f"{ENV}Told", f"--out={tmp_path}/told", "--episodes=1e7"
    with processes.started("record", *flags) as live:
        live.wait_until(lambda: any(f.stat().st_size for f in tmp_path.glob(".*/data/*.hdf5")))
        assert live.stop(signal.SIGTERM, timeout=60) == 143, live.output
    assert minari.MinariDataset(tmp_path / "told" / "data").total_episodes >= 2000
    assert [path.name for path in tmp_path.iterdir()] == ["told"]
